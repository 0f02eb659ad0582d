#include "client/print.h"

#include <stdio.h>

#include "rpc/message.h"
#include "rpc/show.h"

const char *field(const json_t *object, const char *key)
{
    return printable(rpc_field(object, key));
}

double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

void print_value(const json_t *item)
{
    if (json_is_number(item))
        printf(json_is_integer(item) ? "%.0f" : "%.6g", json_number_value(item));
    else
        fputs(json_is_string(item) ? printable(json_string_value(item)) : "?", stdout);
}

void print_list(const json_t *list, const char *separator)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        fputs(i ? separator : "", stdout);
        print_value(json_array_get(list, i));
    }
}

void print_tensor(const char *label, const json_t *tensor)
{
    printf("%-10s %s", label, field(tensor, "name"));
    if (rpc_field(tensor, "type")) {
        printf(": %s[%s", field(tensor, "type"),
               json_is_null(json_object_get(tensor, "shape")) ? "..." : "");
        print_list(json_object_get(tensor, "shape"), ",");
        printf("]");
    }
    printf("\n");
}
