#include "import/lexer.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "support/job.h"
#include "support/text.h"

void lexer_fail(lexer *lex, const char *cause, ...)
{
    if (!lex->failed) {
        text message = {.job = lex->job};
        va_list arguments;
        va_start(arguments, cause);
        text_add_list(&message, cause, arguments);
        va_end(arguments);
        onncc_report(lex->job, IR_SYNTAX, NULL, "%s:%zu:%zu: %s", lex->path, lex->token_line,
                     lex->token_column, text_string(&message));
    }
    lex->failed = true;
    lex->token = TOKEN_END;
    lex->text = "";
}

static void skip_layout(lexer *lex)
{
    for (bool comment = false; lex->at < lex->end; lex->at++) {
        char c = *lex->at;
        if (c == '\n' || (c == '\r' && lex->at[1] != '\n')) {
            lex->line++;
            lex->line_start = lex->at + 1;
            comment = false;
        } else if (c == '#') {
            comment = true;
        } else if (!comment && !isspace((unsigned char)c)) {
            return;
        }
    }
}

static bool is_word_character(char c)
{
    return c > 0 && (isalnum((unsigned char)c) || strchr("_.+-", c));
}

static void read_string(lexer *lex)
{
    text string = {.job = lex->job};
    for (lex->at++; *lex->at != '"'; lex->at++) {
        char c = *lex->at;
        if (c == '\\' && strspn(lex->at + 1, "01234567") >= 3) {
            c = (char)((lex->at[1] - '0') << 6 | (lex->at[2] - '0') << 3 | (lex->at[3] - '0'));
            lex->at += 3;
        } else if (c == '\\') {
            c = *++lex->at;
        } else if (c == '\n') {
            c = 0;
        }
        if (!c) {
            lexer_fail(lex, "the string is not closed, or holds a NUL");
            return;
        }
        text_add_bytes(&string, &c, 1);
    }
    lex->at++;
    lex->token = TOKEN_STRING;
    lex->text = text_string(&string);
}

void lexer_next(lexer *lex)
{
    if (lex->failed)
        return;
    skip_layout(lex);
    const char *start = lex->at;
    lex->token_line = lex->line;
    lex->token_column = (size_t)(start - lex->line_start) + 1;
    lex->text = "";
    if (start == lex->end) {
        lex->token = TOKEN_END;
    } else if (*start == '"') {
        read_string(lex);
    } else if (is_word_character(*start)) {
        while (is_word_character(*lex->at))
            lex->at++;
        lex->token = TOKEN_WORD;
        lex->text = text_copy(lex->job, start, (size_t)(lex->at - start));
    } else if (*start && strchr("%@=,:?()[]{}", *start)) {
        lex->token = (unsigned char)*lex->at++;
    } else {
        lexer_fail(lex, "the byte 0x%02x cannot stand here", (unsigned char)*start);
    }
}

void lexer_start(lexer *lex, onncc_job *job, const char *path, onncc_bytes content)
{
    const char *start = content.data;
    *lex = (lexer){.job = job, .path = path, .end = start + content.size, .line = 1};
    lex->at = lex->line_start = start + (text_starts_with(start, "\xef\xbb\xbf") ? 3 : 0);
    lexer_next(lex);
}

bool lexer_accept(lexer *lex, int token)
{
    bool matches = lex->token == token;
    if (matches)
        lexer_next(lex);
    return matches;
}

bool lexer_accept_word(lexer *lex, const char *word)
{
    return text_equal(lex->text, word) && lexer_accept(lex, TOKEN_WORD);
}

void lexer_expect(lexer *lex, int token)
{
    if (!lexer_accept(lex, token))
        lexer_fail(lex, "expected '%c'", token);
}

const char *lexer_name(lexer *lex)
{
    const char *name = lex->text;
    if (!lexer_accept(lex, TOKEN_WORD) && !lexer_accept(lex, TOKEN_STRING))
        lexer_fail(lex, "expected a name");
    return name;
}

int64_t lexer_int(lexer *lex)
{
    int64_t number = 0;
    if (lex->token != TOKEN_WORD || !text_to_int(lex->text, &number))
        lexer_fail(lex, "expected a whole number");
    lexer_next(lex);
    return number;
}

double lexer_real(lexer *lex)
{
    char *end = NULL;
    double number = strtod(lex->text, &end);
    if (lex->token != TOKEN_WORD || *end)
        lexer_fail(lex, "expected a number");
    lexer_next(lex);
    return number;
}
