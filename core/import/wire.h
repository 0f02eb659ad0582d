/* Unpacking protobuf that nobody has vouched for. */
#ifndef CORE_IMPORT_WIRE_H
#define CORE_IMPORT_WIRE_H

#include <protobuf-c/protobuf-c.h>

#include "support/memory.h"

/* Free the result with protobuf_c_message_free_unpacked(message, NULL). NULL after reporting. */
void *wire_unpack(onncc_job *job, const ProtobufCMessageDescriptor *type, const blob *file,
                  const char *path);

#endif
