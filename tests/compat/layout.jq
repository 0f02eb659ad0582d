# From clang's syntax tree of onncc.h, a program that prints the assertions of layout.c.
def is_ours: .name // "" | startswith("onncc_");
def fields: .inner[] | if .kind == "RecordDecl" then fields else select(.kind == "FieldDecl" and .name) end;
def can_grow: first(fields).name == "size" or (.name | IN("onncc_layer", "onncc_origin", "onncc_program"));

"#include <onncc/onncc.h>\n#include <stdio.h>\nint main(void) {",
(.inner[] | select(.kind == "RecordDecl" and .completeDefinition and is_ours) | .name as $struct
 | "printf(\"\\n\(if can_grow then "GROWS" else "FIXED" end)(\($struct), %zu);\\n\", sizeof(\($struct)));",
   (fields | "printf(\"FIELD(\($struct), \(.name), %zu, \(.type.qualType));\\n\", offsetof(\($struct), \(.name)));"),
   (select(first(fields).name == "size")
    | "printf(\"LAST(\($struct), \(last(fields).name), %zu);\\n\", sizeof(\($struct)));")),
"puts(\"\");",
(.inner[] | select(.kind == "EnumDecl") | .inner[] | select(.name // "" | startswith("ONNCC_"))
 | "printf(\"VALUE(\(.name), %d);\\n\", \(.name));"),
"puts(\"\");",
(.inner[] | select(.kind == "FunctionDecl" and is_ours and .storageClass != "static")
 | "puts(\"FUNCTION(\(.name), \(.type.qualType));\");"),
"}"
