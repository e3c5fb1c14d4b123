"""The names that the public headers declare, with the places of C's fields and the values of its enumerators.

It reads declarations as these headers write them, and is no parser of C++ at large.
"""

import re

SCOPE = re.compile(r"\b(namespace|struct|union|class|enum)\b(?: class)? ?(\w*)[^()=]*$")
HIDDEN = re.compile(
    r"\b(detail|WT_DETAIL_\w+|WT_GPUFL_(BLOCK|JOIN_?|PASS)|WARPTAPE_\w+_H(PP)?|static_assert|operator\w*)\b"
)


def skip_block(tokens):
    depth = 1
    while depth:
        depth += {"{": 1, "}": -1}.get(next(tokens), 0)


def declared(statement):
    """The names in one declaration."""
    statement = re.sub(r"__attribute__\(\(.*?\)\)|\[.*?\]", "", statement)
    while re.search(r"<[^<>]*>", statement):
        statement = re.sub(r"<[^<>]*>", " ", statement)
    if function := re.match(r"[^(=]*?(?:\(\*(\w+)\)|(\w+)\()", statement):
        return [function[1] or function[2]]
    parts = re.sub(r"\(.*\)", "", statement).split(",")
    return [name for part in parts for name in re.findall(r"\w+", part.split("=")[0])[-1:]]


def enumerators(text):
    base, offset = "", 0
    for item in filter(str.strip, text.split(",")):
        name, _, value = map(str.strip, item.partition("="))
        if value:
            base, offset = ("", int(value)) if value.isdigit() else (value, 0)
        yield name, (f"({base}) + {offset}" if offset else base) if base else offset
        offset += 1


def members(tokens, scope, is_c, kind="namespace"):
    """Reads to the end of the block."""
    text, public, place = "", kind != "class", 0
    for token in tokens:
        if token not in ("{", "}", ";"):
            text += token
            continue
        for access in re.findall(r"\b(public|protected|private):", text):
            public = access == "public"
        statement, text, found = " ".join(re.sub(r"\b(public|protected|private):", "", text).split()), "", []
        if kind == "enum":
            for name, value in enumerators(statement):
                yield f"{name} = {value}" if is_c and not name.endswith("_COUNT") else name if is_c else scope + name
        elif token == "{" and statement == "extern":
            found = list(members(tokens, scope, is_c))
        elif token == "{" and (inner := SCOPE.search(statement)):
            name = scope + inner[2]
            found = [name] * bool(inner[2]) + list(members(tokens, f"{name}::" if inner[2] else scope, is_c, inner[1]))
        else:
            if token == "{":
                skip_block(tokens)
            for name in declared(statement):
                found.append(f"{scope}{name} @{place}" if is_c and kind == "struct" else scope + name)
                place += 1
        if public:
            yield from found
        if token == "}":
            return


def names(folder):
    for path in sorted(folder.rglob("*.h*")):
        yield f"header {path.relative_to(folder)}"
        text = re.sub(r'"(?:\\.|[^"\\\n])*"|/\*.*?\*/|//[^\n]*', " ", path.read_text(), flags=re.S).replace("\\\n", "")
        tokens = iter(re.split(r"([{};])", re.sub(r"^ *#.*|= \{\}", "", text, flags=re.M)))
        found = [*re.findall(r"^#define (\w+)", text, re.M), *members(tokens, "", path.suffix == ".h")]
        yield from (f"name {name}" for name in found if not HIDDEN.search(name))
