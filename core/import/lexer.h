/* The tokens of IR text. Layout does not matter, and '#' starts a comment. */
#ifndef CORE_IMPORT_LEXER_H
#define CORE_IMPORT_LEXER_H

#include "onncc/job.h"

/* Punctuation is its own character. */
enum { TOKEN_END = 0, TOKEN_WORD = 256, TOKEN_STRING };

typedef struct {
    onncc_job *job;
    const char *path;
    const char *at, *end, *line_start;
    size_t line;
    bool failed; /* after the first error, every token is TOKEN_END */

    int token;
    const char *text; /* of a word or a string; otherwise empty */
    size_t token_line, token_column;
} lexer;

/* Reads the first token. `content` must be followed by a zero byte. */
void lexer_start(lexer *lex, onncc_job *job, const char *path, onncc_bytes content);
void lexer_next(lexer *lex);
/* Reports at the current token, once. */
void lexer_fail(lexer *lex, const char *cause, ...) ONNCC_PRINTF(2, 3);

bool lexer_accept(lexer *lex, int token);
bool lexer_accept_word(lexer *lex, const char *word);
void lexer_expect(lexer *lex, int token);
/* A word or a string. */
const char *lexer_name(lexer *lex);
int64_t lexer_int(lexer *lex);
double lexer_real(lexer *lex);

#endif
