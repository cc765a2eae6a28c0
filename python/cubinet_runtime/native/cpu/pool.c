#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>
#include <unistd.h>

#include "versions.h"

FIRST_VERSION(pthread_create)
FIRST_VERSION(pthread_getattr_np)
FIRST_VERSION(pthread_attr_setstacksize)
FIRST_VERSION(pthread_attr_getstack)
FIRST_VERSION(pthread_key_create)
FIRST_VERSION(pthread_getspecific)
FIRST_VERSION(pthread_setspecific)

enum {
    STACK_BYTES = 8 << 20,
    LEAST_STACK_BYTES = 2 << 20, /* that a caller must have left: local arrays alone take 512 KiB */
    NS_PER_SECOND = 1000000000,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t posted = PTHREAD_COND_INITIALIZER;
static pthread_cond_t finished = PTHREAD_COND_INITIALIZER;
static cpu_job *jobs; /* those whose callers are still at work on them */
static unsigned helpers;
static atomic_uint cores;
static pthread_key_t stack_end = (pthread_key_t)-1; /* each thread's lowest address, once known */

/* The child of a fork has none of our threads, and perhaps a lock that one of them held. */
static void forget_threads(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    posted = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    finished = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    jobs = NULL;
    helpers = 0;
    cores = 0;
}

__attribute__((constructor)) static void set_up(void) {
    pthread_key_create(&stack_end, NULL);
    pthread_atfork(NULL, NULL, forget_threads);
}

unsigned cpu_pool_cores(void) {
    if (cores == 0) {
        cpu_set_t allowed;
        long count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                         ? CPU_COUNT(&allowed)
                         : sysconf(_SC_NPROCESSORS_ONLN);
        cores = count > 1 ? (unsigned)count : 1;
    }
    return cores;
}

static void *serve(void *unused) {
    pthread_mutex_lock(&lock);
    for (;;) {
        cpu_job *job = jobs;
        while (job != NULL && job->wanted == 0) job = job->next;
        if (job == NULL) {
            pthread_cond_wait(&posted, &lock);
            continue;
        }
        job->helping++;
        bool more = --job->wanted > 0;
        pthread_mutex_unlock(&lock);
        /* Each helper wakes two more, so a job that is soon over disturbs few of them. */
        if (more) {
            pthread_cond_signal(&posted);
            pthread_cond_signal(&posted);
        }
        job->work(job->context, false);
        pthread_mutex_lock(&lock);
        job->wanted = 0;
        if (--job->helping == 0) pthread_cond_broadcast(&finished);
    }
    return unused;
}

static bool start_thread(void *(*run)(void *), void *argument) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) return false;
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    /* Helpers inherit this mask, which leaves signals to Python's threads. A fault stays open, for
     * faulthandler. On Linux, sigprocmask acts on the calling thread alone. */
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigprocmask(SIG_SETMASK, &blocked, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, &attributes, run, argument) == 0;
    sigprocmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

static void wait_for_helpers(cpu_job *job) {
    while (job->helping > 0) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_nsec += CPU_POLL_NS;
        until.tv_sec += until.tv_nsec / NS_PER_SECOND;
        until.tv_nsec %= NS_PER_SECOND;
        pthread_cond_timedwait(&finished, &lock, &until);
        pthread_mutex_unlock(&lock);
        job->poll(job->context);
        pthread_mutex_lock(&lock);
    }
}

static void lead(cpu_job *job) {
    unsigned spare = cpu_pool_cores() - 1;
    if (job->wanted > spare) job->wanted = spare;
    if (job->wanted == 0) {
        job->work(job->context, true);
        return;
    }
    pthread_mutex_lock(&lock);
    while (helpers < job->wanted && start_thread(serve, NULL)) helpers++;
    job->helping = 0;
    job->next = jobs;
    jobs = job;
    pthread_mutex_unlock(&lock);
    pthread_cond_signal(&posted);

    job->work(job->context, true);

    pthread_mutex_lock(&lock);
    cpu_job **link = &jobs;
    while (*link != NULL && *link != job) link = &(*link)->next;
    if (*link != NULL) *link = job->next;
    wait_for_helpers(job);
    pthread_mutex_unlock(&lock);
}

static bool has_stack_to_spare(void) {
    void *lowest = pthread_getspecific(stack_end);
    pthread_attr_t attributes;
    if (lowest == NULL && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &lowest, &(size_t){0});
        pthread_attr_destroy(&attributes);
        pthread_setspecific(stack_end, lowest);
    }
    return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)lowest >= LEAST_STACK_BYTES;
}

/* `waiting` is the caller's job, which only waits. The real one is its `next`. */
static void *deputize(void *waiting) {
    cpu_job *caller = waiting;
    lead(caller->next);
    pthread_mutex_lock(&lock);
    caller->helping = 0;
    pthread_cond_broadcast(&finished);
    pthread_mutex_unlock(&lock);
    return NULL;
}

bool cpu_pool_run(cpu_job *job) {
    if (has_stack_to_spare()) {
        lead(job);
        return true;
    }
    cpu_job waiting = {.poll = job->poll, .context = job->context, .helping = 1, .next = job};
    if (!start_thread(deputize, &waiting)) return false;
    pthread_mutex_lock(&lock);
    wait_for_helpers(&waiting);
    pthread_mutex_unlock(&lock);
    return true;
}
