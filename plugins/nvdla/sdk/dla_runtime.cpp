/* dla_device.h on a board: NVIDIA's runtime (libnvdla_runtime) drives the DLA. */
#include <cstring>
#include <memory>
#include <mutex>
#include <new>
#include <vector>

#include <nvdla/IRuntime.h>

#include "dla_device.h"

using nvdla::IRuntime;

/* The runtime has unguarded global tables, and the firmware refuses a task while another runs.
 * This is inline, not static, so that all the bundles in a program share one lock. */
inline std::mutex &dla_runtime_lock()
{
    static std::mutex lock;
    return lock;
}

struct dla_buffer {
    void *handle;
    void *data;
    NvU64 bytes;
};

struct dla_program {
    IRuntime *runtime;
    std::vector<dla_buffer> inputs, outputs;
};

/* Destroying a runtime neither stops its CPU thread nor frees its memory. */
static void destroy(dla_program *program)
{
    if (IRuntime *runtime = program->runtime) {
        runtime->stopEMU();
        for (const auto *buffers : {&program->inputs, &program->outputs})
            for (const dla_buffer &buffer : *buffers)
                runtime->freeSystemMemory(buffer.handle, buffer.bytes);
        runtime->unload();
        nvdla::destroyRuntime(runtime);
    }
    delete program;
}

static bool attach(IRuntime *runtime, std::vector<dla_buffer> &buffers,
                   NvDlaError (IRuntime::*get_count)(int *),
                   NvDlaError (IRuntime::*describe)(int, IRuntime::NvDlaTensor *),
                   bool (IRuntime::*bind)(int, void *))
{
    int count = 0;
    if ((runtime->*get_count)(&count) != NvDlaSuccess)
        return false;
    buffers.reserve(count);
    for (int i = 0; i < count; i++) {
        IRuntime::NvDlaTensor tensor;
        if ((runtime->*describe)(i, &tensor) != NvDlaSuccess)
            return false;
        dla_buffer buffer = {nullptr, nullptr, tensor.bufferSize};
        if (runtime->allocateSystemMemory(&buffer.handle, buffer.bytes, &buffer.data) !=
            NvDlaSuccess)
            return false;
        buffers.push_back(buffer);
        /* A NaN in the spare lanes of an atom would spoil an fp16 convolution. */
        std::memset(buffer.data, 0, buffer.bytes);
        if (!(runtime->*bind)(i, buffer.handle))
            return false;
    }
    return true;
}

dla_program *dla_device_load(const void *file, size_t /*bytes*/, const char * /*config*/)
{
    const std::lock_guard<std::mutex> held(dla_runtime_lock());
    try {
        std::unique_ptr<dla_program, void (*)(dla_program *)> program(new dla_program(), destroy);
        IRuntime *runtime = program->runtime = nvdla::createRuntime();
        /* The runtime only copies from the file. Asked for "any" instance instead of the first,
         * it would crash on a machine that has no DLA. */
        const bool ready = runtime->load(static_cast<NvU8 *>(const_cast<void *>(file)), 0) &&
                           attach(runtime, program->inputs, &IRuntime::getNumInputTensors,
                                  &IRuntime::getInputTensorDesc, &IRuntime::bindInputTensor) &&
                           attach(runtime, program->outputs, &IRuntime::getNumOutputTensors,
                                  &IRuntime::getOutputTensorDesc, &IRuntime::bindOutputTensor) &&
                           runtime->initEMU();
        return ready ? program.release() : nullptr;
    } catch (const std::bad_alloc &) {
        return nullptr;
    }
}

void *dla_device_input(dla_program *program, size_t index)
{
    return index < program->inputs.size() ? program->inputs[index].data : nullptr;
}

const void *dla_device_output(dla_program *program, size_t index)
{
    return index < program->outputs.size() ? program->outputs[index].data : nullptr;
}

int dla_device_submit(dla_program *program)
{
    const std::lock_guard<std::mutex> held(dla_runtime_lock());
    try {
        return program->runtime->submit() ? 0 : -1;
    } catch (const std::bad_alloc &) {
        return -1;
    }
}

void dla_device_unload(dla_program *program)
{
    const std::lock_guard<std::mutex> held(dla_runtime_lock());
    if (program)
        destroy(program);
}
