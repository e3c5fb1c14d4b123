/* PyTorch's operators and the nodes of its backward pass, as they begin and end. A `record` is an at::RecordFunction.
 */
#ifndef WT_PYTHON_ORIGINS_OPERATORS_H
#define WT_PYTHON_ORIGINS_OPERATORS_H

void wt_operators_begin(const void *record);
void wt_operators_begin_node(const void *record);
/* For both. */
void wt_operators_end(const void *record);

#endif
