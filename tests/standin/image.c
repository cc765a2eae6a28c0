/* Reads names and parameter layout from an image itself, so that the manifest is put to the test.
 */
#define _GNU_SOURCE
#include "standin.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static Entry *add_entry(Image *image, const char *name, size_t length) {
    image->entries = realloc(image->entries, (image->entry_count + 1) * sizeof(Entry));
    Entry *entry = &image->entries[image->entry_count++];
    *entry = (Entry){.name = strndup(name, length), .registers = 32, .max_threads = 1024};
    entry->parameters = calloc(MAX_PARAMETERS, sizeof *entry->parameters);
    return entry;
}

static void add_global(Image *image, const char *name, size_t length, size_t size) {
    image->globals = realloc(image->globals, (image->global_count + 1) * sizeof(Global));
    image->globals[image->global_count++] = (Global){strndup(name, length), size};
}

/* ---- Cubins. An .nv.info section is a run of (format, attribute, 16-bit size, payload). ---- */

enum { WITH_PAYLOAD = 4 };
enum {
    MAX_THREADS = 0x05,
    PARAMETER = 0x17,
    REGISTERS = 0x2f,
    TOOLKIT = 0x37,
    BIG_PARAMETER = 0x45
};

static void read_info(Image *image, Entry *entry, size_t symbol, const uint8_t *at, size_t size) {
    for (const uint8_t *stop = at + size; at < stop;) {
        size_t length = at[0] == WITH_PAYLOAD ? at[2] | at[3] << 8 : 0;
        uint32_t word[3] = {0};
        memcpy(word, at + 4, length < sizeof word ? length : sizeof word);
        if (at[1] == PARAMETER || at[1] == BIG_PARAMETER) {
            int index = word[1] & 0xffff;
            entry->parameters[index].offset = word[1] >> 16;
            entry->parameters[index].size = at[1] == PARAMETER ? word[2] >> 18 : word[2] & 0xffff;
            entry->parameter_count++;
        }
        if (at[1] == MAX_THREADS) entry->max_threads = word[0] * word[1] * word[2];
        if (at[1] == REGISTERS && word[0] == symbol) entry->registers = word[1];
        if (at[1] == TOOLKIT) image->needs = word[0] / 10 * 1000; /* any driver of that major */
        at += 4 + length;
    }
}

static void read_cubin(Image *image, const uint8_t *bytes) {
    const Elf64_Ehdr *header = (const void *)bytes;
    const Elf64_Shdr *sections = (const void *)(bytes + header->e_shoff), *table = sections;
    const char *titles = (const char *)bytes + sections[header->e_shstrndx].sh_offset;
    image->capability = (header->e_flags >> (header->e_ident[EI_ABIVERSION] >= 8 ? 8 : 0)) & 0xff;

    while (table->sh_type != SHT_SYMTAB) table++;
    const Elf64_Sym *symbols = (const void *)(bytes + table->sh_offset);
    for (size_t index = 0; index < table->sh_size / sizeof(Elf64_Sym); index++) {
        const Elf64_Sym *symbol = &symbols[index];
        const char *name =
            (const char *)bytes + sections[table->sh_link].sh_offset + symbol->st_name;
        if (ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_shndx != SHN_UNDEF)
            add_global(image, name, strlen(name), symbol->st_size);
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || !(symbol->st_other & 0x10)) continue;

        Entry *entry = add_entry(image, name, strlen(name));
        for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum;
             section++) {
            const char *title = titles + section->sh_name;
#define IS_OWN(prefix) \
    (!strncmp(title, prefix, strlen(prefix)) && !strcmp(title + strlen(prefix), name))
            if (strcmp(title, ".nv.info") == 0 || IS_OWN(".nv.info."))
                read_info(image, entry, index, bytes + section->sh_offset, section->sh_size);
            if (IS_OWN(".nv.shared.")) {
                bool reserved = image->capability >= 90 && section->sh_size >= 1024;
                entry->shared = section->sh_size - (reserved ? 1024 : 0);
            }
        }
    }
}

/* ---- PTX ---- */

/* The bytes of a declaration such as ".param .align 8 .b8 name[16]", its alignment and its name. */
static size_t read_declaration(const char *line, size_t *alignment, const char **name) {
    size_t bits = 8, count = 1;
    *alignment = 0;
    for (*name = line; **name == '.'; *name += strspn(*name, " ")) {
        int used = 0;
        if (sscanf(*name, ".align %zu%n", alignment, &used) != 1)
            sscanf(*name, ".%*[busf]%zu", &bits);
        *name += used ? (size_t)used : strcspn(*name, " ");
    }
    sscanf(*name, "%*[^[;=,][%zu]", &count);
    if (!*alignment) *alignment = bits / 8;
    return count * bits / 8;
}

static void read_ptx(Image *image, const char *text) {
    char *copy = strdup(text), *rest = copy;
    Entry *entry = NULL;
    bool in_parameters = false;
    size_t offset = 0, alignment;
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *name;
        int x, y = 1, z = 1;
        line += strspn(line, " \t");
#define SKIP(word) (strncmp(line, word, strlen(word)) == 0 && (line += strlen(word)))
        (void)(SKIP(".visible ") || SKIP(".weak ") || SKIP(".common "));
        if (sscanf(line, ".version %d.%d", &x, &y) == 2) {
            /* ISA 8.y came with CUDA 12.y, or 12.(y + 1) from 8.6 on; ISA 9.y with CUDA 13.y. */
            image->needs = (x + 4) * 1000 + (y + (x == 8 && y >= 6)) * 10;
        } else if (SKIP(".target ")) {
            sscanf(line, "sm_%d", &image->capability);
            char last = line[strcspn(line, ", ") - 1];
            image->suffix = last == 'a' || last == 'f' ? last : 0;
        } else if (SKIP(".entry ")) {
            entry = add_entry(image, line, strcspn(line, "("));
            in_parameters = !strchr(line, ')');
            offset = 0;
        } else if (in_parameters && SKIP(".param ")) {
            char *pointee = strstr(line, " .ptr"); /* what follows describes the pointee */
            if (pointee) *pointee = '\0';
            size_t size = read_declaration(line, &alignment, &name);
            offset = (offset + alignment - 1) / alignment * alignment;
            entry->parameters[entry->parameter_count].offset = offset;
            entry->parameters[entry->parameter_count++].size = size;
            offset += size;
        } else if (SKIP(")")) {
            in_parameters = false;
        } else if (entry && sscanf(line, ".maxntid %d, %d, %d", &x, &y, &z) >= 1) {
            entry->max_threads = x * y * z;
        } else if (entry && SKIP(".shared ")) {
            entry->shared += read_declaration(line, &alignment, &name);
        } else if (SKIP(".global ")) {
            size_t size = read_declaration(line, &alignment, &name);
            add_global(image, name, strcspn(name, "[; ="), size);
        }
    }
    free(copy);
}

Image *read_image(const void *bytes) {
    Image *image = calloc(1, sizeof *image);
    image->ptx = strncmp(bytes, ELFMAG, SELFMAG) != 0;
    if (image->ptx)
        read_ptx(image, bytes);
    else
        read_cubin(image, bytes);
    if (image->capability) return image;
    free_image(image);
    return NULL;
}

void free_image(Image *image) {
    for (int index = 0; index < image->entry_count; index++) {
        free(image->entries[index].name);
        free(image->entries[index].parameters);
    }
    for (int index = 0; index < image->global_count; index++) free(image->globals[index].name);
    free(image->entries);
    free(image->globals);
    free(image);
}

static bool runs_only_its_own_cubins(int capability) {
    return capability == 53 || capability == 62 || capability == 72 || capability == 87 ||
           capability == 88 || capability == 101 || capability == 110;
}

CUresult check_image(const Image *image, int device) {
    int target = image->capability;
    int actual = 10 * ATTRIBUTE(device, COMPUTE_CAPABILITY_MAJOR) +
                 ATTRIBUTE(device, COMPUTE_CAPABILITY_MINOR);
    if (image->needs > standin_machine.driver_version)
        return image->ptx ? CUDA_ERROR_UNSUPPORTED_PTX_VERSION : CUDA_ERROR_INVALID_IMAGE;
    bool fits = actual >= target;
    if (!image->ptx || image->suffix) {
        bool joined = actual == 87 && standin_machine.driver_version >= 13020; /* Jetson Orin */
        bool exact = image->suffix == 'a' || runs_only_its_own_cubins(target) ||
                     (runs_only_its_own_cubins(actual) && !joined);
        fits = exact ? actual == target : fits && actual / 10 == target / 10;
    }
    return fits ? CUDA_SUCCESS : CUDA_ERROR_NO_BINARY_FOR_GPU;
}
