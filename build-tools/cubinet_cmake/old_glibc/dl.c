/* Names for the linker, which notes that they come from libdl.so.2. Never loaded. */
void dlclose(void) {}
void dlerror(void) {}
void dlopen(void) {}
void dlsym(void) {}
