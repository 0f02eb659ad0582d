/* The simulator, as the stand-ins for AMD's headers call it. Whatever is illegal ends the program.
 */
#ifndef AIE_SIM_H
#define AIE_SIM_H

#include "aie_vliw.h"

/* A variable of the kernel, or a place in local memory. */
typedef struct {
    void *at;
    aie_element element;
    int lanes;
} sim_vector;

static inline size_t sim_bytes(sim_vector v)
{
    return (size_t)v.lanes * (size_t)aie_element_bytes(v.element);
}

/* sim_vector.c: the vector unit */

typedef enum { SIM_SELECT, SIM_MAX, SIM_MIN } sim_choice;

typedef enum {
    SIM_FLOOR,
    SIM_CEIL,
    SIM_TIES_UP,
    SIM_TIES_DOWN,
    SIM_TIES_AWAY,
    SIM_TIES_TO_ZERO,
    SIM_TIES_EVEN,
    SIM_TIES_ODD
} sim_rounding;

RUNTIME_API void sim_set_rounding(int rounding);
RUNTIME_API void sim_set_saturation(bool saturates);
/* `sum` has no place for a multiply that starts from zero. */
RUNTIME_API void sim_multiply(sim_vector result, sim_vector sum, sim_vector x, aie_selection of_x,
                              sim_vector z, aie_selection of_z);
/* Between two selections from one buffer. A bit of the mask selects the second. */
RUNTIME_API void sim_choose(sim_vector result, sim_choice choice, uint32_t mask, sim_vector buffer,
                            aie_selection first, aie_selection second);
RUNTIME_API void sim_choose_floats(sim_vector result, sim_choice choice, sim_vector sum,
                                   sim_vector x, aie_selection of_x);
RUNTIME_API void sim_srs(sim_vector result, sim_vector sum, int shift);
RUNTIME_API void sim_ups(sim_vector result, sim_vector v, int shift);

/* sim_values.c: what each variable holds */

/* It is undefined, and has the register of the last `sim_pin`. */
RUNTIME_API void sim_declare(sim_vector v);
RUNTIME_API void sim_pin(int unit);
RUNTIME_API void sim_clear(sim_vector v);
/* Copies so many bytes, between these offsets: a load, a store, or only a new name. */
RUNTIME_API void sim_copy(sim_vector to, size_t to_offset, sim_vector from, size_t from_offset,
                          size_t bytes);
/* Records one operation, which reads these vectors, or parts of them, and writes a part of that. */
RUNTIME_API void sim_compute(aie_op op, const sim_vector *inputs, int first_part, sim_vector result,
                             int result_part);

/* sim_trace.c: the kernel that is running */

/* One for each kernel. It is timed on its first call, since no branch depends on data. */
typedef struct sim_profile {
    const char *name;
    aie_timing timing;
    int64_t stalls, calls, trips;
    struct sim_profile *next;
} sim_profile;

/* A value, and on which run of its operation it was made. */
typedef struct {
    aie_value value;
    int32_t run;
} sim_tag;

RUNTIME_API void sim_begin_kernel(sim_profile *profile, const char *name);
RUNTIME_API void sim_end_kernel(void);
RUNTIME_API void sim_ask_to_fold(void);
/* `most` is 0 if the loop promises none. */
RUNTIME_API void sim_begin_trip(int line, int least, int most);
RUNTIME_API void sim_end_trip(void);
RUNTIME_API bool sim_is_recording(void);
/* Gives the tags of the results. `banks` are those that an access takes. */
RUNTIME_API void sim_record(aie_op op, uint32_t banks, sim_tag *results);
/* The value, if it is still in a register. */
RUNTIME_API aie_value sim_value_of(sim_tag tag);
RUNTIME_API void sim_pin_value(aie_value value, int unit);
/* The kernels that have run, from the latest. */
RUNTIME_API const sim_profile *sim_profiles(void);

/* sim_array.c: cores, their memories and streams, and the clocks */

typedef struct {
    int column, row, offset;
} sim_location;

typedef struct {
    int port;
    int32_t offset;
    uint32_t banks;
} sim_access;

typedef void sim_program(void);

RUNTIME_API void sim_require(bool condition, const char *otherwise);
/* `call` runs the program once. */
RUNTIME_API int sim_add_core(sim_program *program, void (*call)(sim_program *));
RUNTIME_API void sim_place_core(int core, sim_location tile);
RUNTIME_API void sim_place_stack(int core, sim_location at);
/* Every core has its own contents for the array. Returns its number on that core. */
RUNTIME_API int sim_add_array(int core, void *array, size_t bytes);
RUNTIME_API void sim_place_array(int core, int array, sim_location at);
RUNTIME_API void sim_start_graph(int fold_limit);
/* Appends the profiles to the file that ONNCC_AIE_PROFILE names. */
RUNTIME_API void sim_stop_graph(void);

/* For the host */
RUNTIME_API void sim_send(int core, const void *from, size_t bytes);
RUNTIME_API void sim_receive(int core, void *to, size_t bytes);
RUNTIME_API void sim_wait(int core);
RUNTIME_API uint64_t sim_host_work(uint64_t cycles); /* returns the host's clock */

/* For the core that is running */
RUNTIME_API void sim_read_stream(void *to, size_t bytes);
RUNTIME_API void sim_write_stream(const void *from, size_t bytes);
/* False if the address is not in local memory. */
RUNTIME_API bool sim_locate(const void *address, size_t bytes, sim_access *found);
RUNTIME_API uint32_t sim_stack_banks(void);
RUNTIME_API int sim_fold_limit(void);
RUNTIME_API void sim_core_work(int64_t cycles, int32_t new_code_bytes);

#endif
