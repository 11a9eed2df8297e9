%option reentrant 8bit never-interactive warn nodefault
%option noyywrap nounput noinput
%option prefix="pdec_scanner_" extra-type="Scan *"

%{
#include "lexer/scan.h"

#define YY_USER_ACTION                                                                             \
    yyextra->span.begin = yyextra->span.end;                                                       \
    yyextra->span.end += (uint32_t)yyleng;
#define INVALID(message) scan_invalid(yyextra, message)
%}

/* flex matches bytes, so characters are spelt in UTF-8. */
TAIL      [\x80-\xbf]
WIDE2     [\xc2-\xdf]{TAIL}
WIDE3     \xe0[\xa0-\xbf]{TAIL}|[\xe1-\xec\xee\xef]{TAIL}{TAIL}|\xed[\x80-\x9f]{TAIL}
WIDE4     (\xf0[\x90-\xbf]|[\xf1-\xf3]{TAIL}|\xf4[\x80-\x8f]){TAIL}{TAIL}
WIDE      {WIDE2}|{WIDE3}|{WIDE4}

/* With no-break, thin and zero-width spaces, and the byte-order mark. */
BLANK     [ \t\f\v]|\xc2\xa0|\xe2\x80[\x80-\x8b\xaf]|\xe3\x80\x80|\xef\xbb\xbf

GREEK     \xce[\x86\x88-\xbf]|\xcf[\x80-\xb5]|\xc2\xb5
ACCENTED  \xc3[\x80-\x96\x98-\xb6\xb8-\xbf]|[\xc4\xc5]{TAIL}
LETTER    [A-Za-z_]|{GREEK}|{ACCENTED}
WORD      {LETTER}({LETTER}|[0-9])*
DECIMAL   [0-9]+("."[0-9]*)?|"."[0-9]+
NUMBER    {DECIMAL}([eE]([-+]|"−")?[0-9]+)?
UNIT      ([\x20-\x7e]{-}[\[\],]|{WIDE})+
QUOTED    \"([\x01-\x7f]{-}["\r\n]|{WIDE})*

%%

{BLANK}+                              {}
"#"([\x01-\x7f]{-}[\r\n]|{WIDE})*     {}
\r\n|[\r\n;]                          { scan_token(yyextra, TOKEN_END); }

[0-9]+/".."                           { scan_number(yyextra); }
{NUMBER}                              { scan_number(yyextra); }
{NUMBER}{BLANK}*"["{UNIT}"]"          { scan_number(yyextra); }
{NUMBER}/i[A-Za-z0-9_]                { scan_number(yyextra); }
{NUMBER}i                             { scan_number(yyextra)->kind = TOKEN_IMAGINARY; }
{WORD}                                { scan_word(yyextra); }
{WORD}{BLANK}*":"                     { scan_part(yyextra, TOKEN_LABEL, 0, (size_t)yyleng - 1); }
"."{WORD}                             { scan_part(yyextra, TOKEN_COLUMN, 1, (size_t)yyleng - 1); }
"."{QUOTED}\"                         { scan_part(yyextra, TOKEN_COLUMN, 2, (size_t)yyleng - 3); }
{QUOTED}\"                            { scan_part(yyextra, TOKEN_STRING, 1, (size_t)yyleng - 2); }

[-+*/^&=<>,()\[\]{}]                  { scan_token(yyextra, yytext[0]); }
"**"                                  { scan_token(yyextra, '^'); }
"−"                                   { scan_token(yyextra, '-'); }
"<="                                  { scan_token(yyextra, TOKEN_LESS_EQUAL); }
">="                                  { scan_token(yyextra, TOKEN_GREATER_EQUAL); }
".."                                  { scan_token(yyextra, TOKEN_RANGE); }

{QUOTED}                              { INVALID("this text has no closing `\"`"); }
'[-A-Za-z0-9_/]+"."[A-Za-z]+'         { INVALID("a file's name goes in double quotes"); }
{DECIMAL}[dD][-+][0-9]+               { INVALID("an exponent is written with `e`, as in `1e-3`"); }
{WORD}{BLANK}*":="                    { INVALID("a name is defined as in `let f = sin(x)`"); }
"=="|"!="|"&&"|"||"|"//"|"/*"|"..."   |
".*"|"./"|".^"                        |
[\x01-\x7f]|{WIDE}                    { scan_unexpected(yyextra); }
.                                     { return 1; }

%%

bool scan_source(Scan *scan) {
    yyscan_t scanner;
    if (yylex_init_extra(scan, &scanner) != 0)
        abort(); // as arena_alloc does
    yy_scan_bytes(scan->span.source->text, (int)scan->span.source->length, scanner);
    bool is_text = yylex(scanner) == 0;
    yylex_destroy(scanner);
    return is_text;
}
