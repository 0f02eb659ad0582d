/* A bundle has its own version of this file, which gives these functions the model's name. */
#ifndef RUNTIME_API
#define RUNTIME_API
#endif
