"""Each #include in src/ points the way that the table in docs/architecture.md gives."""

import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SOURCE = ROOT / "src"
# These hold whatever the table says.
IN_THE_JOB = ("preload/", "recorder/", "watch/", "api/", "sources/", "python/recording/", "python/origins/", "gpufl/")
RECORDING = (*IN_THE_JOB, "base/", "config/", "json/", "ring/", "writer/")
READING = (
    *("analysis/", "binary/", "profile/", "render/", "formats/", "reading/", "export/", "view/", "fleet/"),
    *("warehouse/", "monitor/", "doctor/", "cli/", "gpufl/reading/", "python/reading/"),
    *("tape/reader", "tape/chunks", "tape/peek", "warptape/read.h", "warptape/inspect.h"),
)
VENDORS_HEADER = re.compile(r"(cuda|cupti|nvml|nvperf|nvtx|nvToolsExt|nccl|generated_|hip/|hsa/|rocm|roctracer|amd_)")


def parse(text):
    return re.findall(r'^\s*#\s*include\s*[<"](.+?)[>"]', text, re.MULTILINE)


@pytest.fixture(scope="module")
def includes():
    """What each file includes, by its path in src/."""
    files = (path for path in SOURCE.rglob("*") if path.suffix in (".c", ".h", ".cpp", ".hpp"))
    return {str(path.relative_to(SOURCE)): parse(path.read_text()) for path in files}


@pytest.fixture(scope="module")
def page():
    return (ROOT / "docs/architecture.md").read_text()


@pytest.fixture(scope="module")
def table(page):
    """The folders that each names as those it depends on."""
    rows = page.partition("| Folder of `src/` |")[2].partition("\n\n")[0]
    cells = dict(re.findall(r"^\| `(.+?)` \|.*\|(.*)\|$", rows, re.MULTILINE))
    named = {folder: set(re.findall(r"`(.+?)`", cell)) & cells.keys() for folder, cell in cells.items()}
    return named | {folder: cells.keys() - {folder} for folder, cell in cells.items() if cell.strip() == "all"}


@pytest.fixture(scope="module")
def shared(page):
    """The headers that any folder may include."""
    return set(re.findall(r"`(\S+\.h)`", page.partition("Any folder may include")[2].partition("\n\n")[0]))


@pytest.fixture(scope="module")
def edges(includes, shared):
    return [(file, header) for file, headers in includes.items() for header in headers if header not in shared]


def folder_of(path, table):
    return max((folder for folder in table if path.startswith(f"{folder}/")), key=len, default=None)


def test_includes_follow_the_table(includes, edges, table):
    assert [file for file in includes if not folder_of(file, table)] == []
    below = {}
    # A cycle in the table raises here.
    for folder in graphlib.TopologicalSorter(table).static_order():
        below[folder] = {folder}.union(*(below[other] for other in table[folder]))
    ours = [(file, header) for file, header in edges if header in includes]
    assert len(ours) > len(includes)
    assert [(f, header) for f, header in ours if folder_of(header, table) not in below[folder_of(f, table)]] == []


def test_headers_are_named_from_the_top_and_form_no_cycle(includes):
    # One that is named from its includer's own folder would slip past the other tests.
    others = ((file, header) for file, headers in includes.items() for header in headers if header not in includes)
    quoted = ((file, header) for file, header in others if f'"{header}"' in (SOURCE / file).read_text())
    assert [(file, header) for file, header in quoted if (SOURCE / file).parent.joinpath(header).exists()] == []
    graphlib.TopologicalSorter(includes).prepare()


def test_shared_headers_bring_nothing_along(includes, shared):
    brought = {other for header in shared for other in includes[header] if other in includes} - shared
    assert shared
    assert [
        header for header in brought if not header.startswith(("base/", "tape/")) or header.startswith(READING)
    ] == []


def test_the_recording_side_never_depends_on_the_reading_side(edges):
    recording = [
        (file, header) for file, header in edges if file.startswith(RECORDING) and not file.startswith(READING)
    ]
    assert [(file, header) for file, header in recording if header.startswith(READING)] == []


def test_only_code_in_the_job_uses_the_recorder(edges):
    users = {file for file, header in edges if header.startswith(("recorder/", "watch/"))}
    assert [file for file in users if not file.startswith(IN_THE_JOB) or file.startswith(READING)] == []


def test_analysis_knows_no_vendor_and_no_file_format(includes):
    used = {header for file, headers in includes.items() if file.startswith("analysis/") for header in headers}
    assert {header.partition("/")[0] for header in used if header in includes} == {"analysis", "tape", "base"}
    assert not used & {"tape/layout.h", "tape/encode.h", "tape/decode.h"}
    assert [header for header in used if header.startswith("tape/gpufl_")] == []


def test_only_the_vendors_folders_include_their_headers(includes):
    users = {file for file, headers in includes.items() if any(map(VENDORS_HEADER.match, headers))}
    assert {"/".join(file.split("/")[:2]) for file in users} == {"sources/nvidia", "sources/amd"}
