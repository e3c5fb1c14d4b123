# cmake -DFOLDER=web -DOUTPUT=assets.c -P embed.cmake
file(GLOB names RELATIVE ${FOLDER} ${FOLDER}/*.html ${FOLDER}/*.css ${FOLDER}/*.js)
set(code "#include \"view/assets.h\"\n\nconst struct wt_asset wt_assets[] = {\n")
foreach(name ${names})
  file(READ ${FOLDER}/${name} digits HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" text "${digits}")
  string(APPEND code "    {\"${name}\", \"${text}\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${code}    {NULL, NULL},\n};\n")
