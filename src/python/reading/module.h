/* warptape._reading: read.h for Python. python/warptape/_reading.pyi describes its functions.
 *
 * A reader is a capsule, so it lives for as long as any call or table holds it. All reading happens without the GIL.
 */
#ifndef WT_PYTHON_READING_MODULE_H
#define WT_PYTHON_READING_MODULE_H

#include "python/errors.h"

#include <warptape/read.h>

/* Converters for "O&". The second takes a tuple of bytes, or None, and fills a `const char **` that ends with NULL. It
 * points into the tuple, and is for PyMem_Free. It must come last, as nothing frees it if a later argument fails. */
int wt_py_reader(PyObject *capsule, void *reader);
int wt_py_texts(PyObject *tuple, void *result);

/* Appends `item`, which may be NULL, and takes it over. On failure it drops the list, and sets it to NULL. */
void wt_py_append(PyObject **list, PyObject *item);

/* Raises the error, or else frees the text and returns it as a str. */
PyObject *wt_py_take_text(struct wt_error *error, char *text);

PyObject *wt_py_stream(PyObject *module, PyObject *arguments);
PyObject *wt_py_schema(PyObject *module, PyObject *capsule);
PyObject *wt_py_next_rows(PyObject *module, PyObject *capsule);
PyObject *wt_py_export(PyObject *module, PyObject *arguments);
PyObject *wt_py_bins(PyObject *module, PyObject *arguments);
PyObject *wt_py_inspect(PyObject *module, PyObject *arguments);
PyObject *wt_py_inspection_summary(PyObject *module, PyObject *arguments);
PyObject *wt_py_inspection_sass(PyObject *module, PyObject *arguments);
PyObject *wt_py_inspection_image(PyObject *module, PyObject *arguments);

#endif
