/* Each bundle has its own version of this file, which prefixes every RUNTIME_API function with the
 * model's name. Inside the compiler the functions keep their names. */
#ifndef RUNTIME_API
#define RUNTIME_API
#endif
