/* Names for the linker, which notes that they come from libpthread.so.0. Never loaded.
 * Only functions that glibc 2.17's libc lacks belong here. */
void pthread_attr_getstack(void) {}
void pthread_attr_setstacksize(void) {}
void pthread_create(void) {}
void pthread_detach(void) {}
void pthread_getattr_np(void) {}
void pthread_getspecific(void) {}
void pthread_join(void) {}
void pthread_key_create(void) {}
void pthread_mutex_trylock(void) {}
void pthread_once(void) {}
void pthread_setspecific(void) {}
void pthread_sigmask(void) {}
