// gpufl's header goes by two names.
#include "gpufl/gpufl.hpp"
