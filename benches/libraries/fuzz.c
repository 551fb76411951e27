/* The plain harness that a maintainer would first write for each library: it parses the input. With
 * REPLAY, it is a program that runs on the files that it is given. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined CJSON
#include "cJSON.h"
static void parse(char *text, size_t size) {
    cJSON_Delete(cJSON_Parse(text));
}
#elif defined LIBCSV
#include "csv.h"
static void parse(char *text, size_t size) {
    struct csv_parser parser;
    csv_init(&parser, 0);
    csv_parse(&parser, text, size, NULL, NULL, NULL);
    csv_fini(&parser, NULL, NULL, NULL);
    csv_free(&parser);
}
#elif defined JANSSON
#include "jansson.h"
static void parse(char *text, size_t size) {
    json_error_t error;
    json_decref(json_loadb(text, size, 0, &error));
}
#elif defined ZLIB
#include "zlib.h"
static void parse(char *text, size_t size) {
    static Bytef plain[1 << 16];
    uLongf room = sizeof plain;
    uncompress(plain, &room, (Bytef *)text, size);
}
#elif defined HTTP_PARSER
#include "http_parser.h"
static void parse(char *text, size_t size) {
    http_parser parser;
    http_parser_settings settings;
    http_parser_init(&parser, HTTP_BOTH);
    http_parser_settings_init(&settings);
    http_parser_execute(&parser, &settings, text, size);
}
#elif defined TINYXML2
#include "tinyxml2.h"
static void parse(char *text, size_t size) {
    tinyxml2::XMLDocument().Parse(text, size);
}
#elif defined BZIP2
#include "bzlib.h"
static void parse(char *text, size_t size) {
    static char plain[1 << 16];
    unsigned room = sizeof plain;
    BZ2_bzBuffToBuffDecompress(plain, &room, text, size, 0, 0);
}
#elif defined LIBYAML
#include "yaml.h"
static void parse(char *text, size_t size) {
    yaml_parser_t parser;
    yaml_document_t document;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (unsigned char *)text, size);
    if (yaml_parser_load(&parser, &document)) yaml_document_delete(&document);
    yaml_parser_delete(&parser);
}
#endif

#ifdef __cplusplus
extern "C"
#endif
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = (char *)memcpy(calloc(size + 1, 1), data, size);
    parse(text, size);
    free(text);
    return 0;
}

#ifdef REPLAY
int main(int argc, char **argv) {
    static uint8_t data[1 << 20];
    for (int at = 1; at < argc; at++) {
        FILE *file = fopen(argv[at], "rb");
        LLVMFuzzerTestOneInput(data, fread(data, 1, sizeof data, file));
        fclose(file);
    }
}
#endif
