# From clang's syntax tree of tiles.h, whose text is $header, the assertions of runtime.c. A target's
# runtime is compiled with that header, so names and types are promised, and offsets are not.
def is_named: .name as $name | $name != null and ($header | test("\\b\($name)\\b"));
def is_ours: .name // "" | test("^k_"; "i");

(.inner | map(select(.kind == "RecordDecl")) | INDEX(.id)) as $records
| "/* Written by tests/compat/freeze. */\n#include \"../layout.h\"\n#include \"tiles.h\"\n",
  (.inner[] | select(is_ours and is_named) | .name as $name | .inner[0].ownedTagDecl.id as $record
   | if $record then $records[$record].inner[] | select(.kind == "FieldDecl")
       | if .isBitfield then "EXISTS(((\($name) *)0)->\(.name));" else "MEMBER(\($name), \(.name), \(.type.qualType));" end
     elif .kind != "RecordDecl" then "FUNCTION(\($name), \(.type.qualType));"
     else empty end),
  (.inner[] | select(.kind == "EnumDecl" and any(.inner[]; is_ours and (is_named or .name == "K_HALF_EVEN")))
   | .inner[] | "EXISTS(\(.name));")
