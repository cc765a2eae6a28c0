/* `print` in a kernel: CUDA's vprintf, whose values lie in one buffer, each aligned to its size. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "print.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "checks.h"

static atomic_bool printed;

typedef union {
    int narrow;
    long long wide;
    double real;
    const char *text;
} value;

static value take(const unsigned char *values, size_t *offset, size_t size) {
    value taken;
    *offset = (*offset + size - 1) / size * size;
    memcpy(&taken, values + *offset, size);
    *offset += size;
    return taken;
}

/* `directive` is one whole conversion, such as "%lld". */
static void print_one(FILE *line, const char *directive, const unsigned char *values,
                      size_t *offset) {
    char conversion = directive[strlen(directive) - 1];
    if (strchr("aAeEfFgG", conversion)) {
        fprintf(line, directive, take(values, offset, sizeof(double)).real);
    } else if (strchr("sp", conversion)) {
        fprintf(line, directive, take(values, offset, sizeof(char *)).text);
    } else if (!strchr("cdiouxX", conversion)) {
        fputs(conversion == '%' ? "%" : directive, line);
    } else if (strchr(directive, 'l')) {
        fprintf(line, directive, take(values, offset, sizeof(long long)).wide);
    } else {
        fprintf(line, directive, take(values, offset, sizeof(int)).narrow);
    }
}

int64_t cubinet_cpu_vprintf(const char *format, const unsigned char *values) {
    if (CHECKING) check_needs_order();
    size_t offset = 0, size;
    char *text;
    /* One write keeps a line whole among threads, and among processes if stdout has no buffer. */
    FILE *line = open_memstream(&text, &size);
    if (!line) return -1;
    while (*format != '\0') {
        char directive[32] = "";
        size_t length = *format == '%' ? 2 + strspn(format + 1, "#+-. 0123456789hl") : 0;
        if (length == 0 || length >= sizeof directive || format[length - 1] == '\0') {
            fputc(*format++, line);
            continue;
        }
        print_one(line, memcpy(directive, format, length), values, &offset);
        format += length;
    }
    if (fclose(line) == 0) fwrite(text, 1, size, stdout);
    free(text);
    printed = true;
    return 0;
}

void cpu_print_flush(void) {
    if (printed && atomic_exchange(&printed, false)) fflush(stdout);
}
