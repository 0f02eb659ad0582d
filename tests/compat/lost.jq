# Given a saved answer and today's, as $saved and $now, prints each thing that a program could have
# relied on and that is gone. Every field must stay, with its type. Texts for people, figures and
# warnings may change, and so may how many layers there are; the values that programs branch on may not.
def is_promised:
  IN("jsonrpc", "id", "code", "status", "exit", "level", "method", "methods", "parameters", "operators", "kind",
     "token", "name", "long_name", "target", "type", "shape", "macs", "matches", "check", "outcome", "protocol");

# The compiler chooses what these hold, so a field is lost only if none of their items has it.
def is_chosen: IN("layers", "buffers", "fallbacks", "reads", "layer_snr", "worst_layers", "passes", "first");
def is_free: IN("layer_counts", "own_operators", "changed");

def fields: [paths | map(strings) | select(. != []) | join(".")] | unique;

def lost($saved; $now; $key; $path):
  if $saved == null then empty
  elif ($saved | type) != ($now | type) then "\($path) was \($saved | type), and is \($now | type)"
  elif $key | is_free then empty
  elif ($saved | type) == "object" then
    $saved | keys[] as $field
    | if $now | has($field) then lost(.[$field]; $now[$field]; $field; "\($path).\($field)")
      else "\($path).\($field) is gone" end
  elif ($saved | type) == "array" and ($key | is_chosen) then
    select($now != []) | ($saved | fields) - ($now | fields) | .[] | "\($path)[].\(.) is gone"
  elif ($saved | type) == "array" and $key != "shape" then
    ($saved[] | select(type != "object" or .level != "warning")) as $item
    | [$now[] | [lost($item; .; $key; "\($path)[]")]] | min_by(length) // ["\($path) is empty"] | .[]
  elif $key == "values" then
    ($saved | split("|")) - ($now | split("|")) | .[] | select(test("[.][.]") | not) | "\($path) has lost \(.)"
  elif ($key | is_promised) and $saved != $now then "\($path) was \($saved | tojson), and is \($now | tojson)"
  else empty end;

range($saved | length) as $i | lost($saved[$i]; $now[$i]; ""; "[\($i)]")
