/* Stands in for as much of AMD's adf.h as a bundle's graph and kernels use. */
#ifndef AIE_ADF_H
#define AIE_ADF_H

#include "intrinsics.h"

namespace
{

/* Each core has one stream each way, so these need hold nothing. */
template <class T> struct input_stream;
template <class T> struct output_stream;

inline int32 readincr(input_stream<int32> *)
{
    int32 word = 0;
    sim_read_stream(&word, sizeof word);
    return word;
}

inline v4int32 readincr_v4(input_stream<int32> *)
{
    v4int32 words;
    sim_read_stream(words.bytes, sizeof words);
    return words;
}

inline void writeincr_v4(output_stream<int32> *, v4int32 words) // NOLINT(performance-*)
{
    sim_write_stream(words.bytes, sizeof words);
}

namespace adf
{

struct kernel_port {
    int core;
};

struct kernel {
    int core;
    kernel_port in[1], out[1];

    static kernel create(void (*function)(input_stream<int32> *, output_stream<int32> *))
    {
        int core = sim_add_core(reinterpret_cast<sim_program *>(function), [](sim_program *any) {
            reinterpret_cast<decltype(function)>(any)(nullptr, nullptr);
        });
        return {core, {{core}}, {{core}}};
    }
};

struct parameter {
    void *data;
    size_t bytes;
    int core, number;

    template <class T, size_t n> static parameter array(T (&elements)[n])
    {
        return {elements, sizeof elements, -1, -1};
    }
};

struct host_port {
    int core = -1;

    int connected() const
    {
        sim_require(core >= 0, "the host uses a stream that is not connected");
        return core;
    }
};

struct input_gmio {
    host_port out[1];

    static input_gmio create(size_t /* burst */, size_t /* bandwidth */)
    {
        return {};
    }
    void gm2aie_nb(const void *from, size_t bytes)
    {
        sim_send(out->connected(), from, bytes);
    }
};

struct output_gmio {
    host_port in[1];

    static output_gmio create(size_t /* burst */, size_t /* bandwidth */)
    {
        return {};
    }
    void aie2gm_nb(void *to, size_t bytes)
    {
        sim_receive(in->connected(), to, bytes);
    }
    void wait()
    {
        sim_wait(in->connected());
    }
};

inline void connect(host_port &from, kernel_port to)
{
    from.core = to.core;
}
inline void connect(kernel_port from, host_port &to)
{
    to.core = from.core;
}

inline void connect(parameter &array, const kernel &user)
{
    array.core = user.core;
    array.number = sim_add_array(user.core, array.data, array.bytes);
}

/* Constraints */

struct stack;
struct ratio;

struct ignored {
    template <class T> ignored &operator=(T)
    {
        return *this;
    }
};

inline ignored source(const kernel &)
{
    return {};
}
template <class> ignored runtime(const kernel &)
{
    return {};
}

inline sim_location tile(int column, int row)
{
    return {column, row, 0};
}
inline sim_location address(int column, int row, int offset)
{
    return {column, row, offset};
}

template <class What> struct constraint {
    int core, number;

    constraint &operator=(sim_location at)
    {
        place(static_cast<What *>(nullptr), at);
        return *this;
    }

  private:
    void place(kernel *, sim_location at)
    {
        sim_place_core(core, at);
    }
    void place(stack *, sim_location at)
    {
        sim_place_stack(core, at);
    }
    void place(parameter *, sim_location at)
    {
        sim_place_array(core, number, at);
    }
};

template <class What> constraint<What> location(const kernel &k)
{
    return {k.core, -1};
}
template <class What> constraint<What> location(const parameter &p)
{
    return {p.core, p.number};
}

struct graph {
    static void init()
    {
        sim_start_graph(AIE_FOLD_LIMIT);
    }
    static void run()
    {
    }
    static void end(unsigned /* timeout */)
    {
        sim_stop_graph();
    }
};

} // namespace adf
} // namespace

#endif
