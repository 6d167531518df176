// The shell is the library that programs link with. It has every MPI symbol, and passes each call's arguments to
// the Go library beside it. It loads that on the first call that needs it, so a process that inherits the shell
// and makes no such call never has a Go runtime.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "wide.c"

// Every argument is an integer or a pointer, and so takes one register or one slot of the stack.
typedef intptr_t word;

enum { SUCCESS = 0, ERR_ARG = 12, COMM_WORLD = 0x44000000 };
enum { UNSTARTED, RUNNING, FINALIZED };

// The program's signals.

static atomic_bool go_loaded;

static void *next(void *_Atomic *cache, const char *name) {
	return *cache ? *cache : (*cache = dlsym(RTLD_NEXT, name));
}

// A handler may interrupt an MPI call, and a goroutine's stack is too small for it. So once Go is loaded, every
// handler runs on the signal stack of its thread. Go itself sees to those that were installed earlier.
int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
	static void *_Atomic real;
	struct sigaction moved;
	if (action && go_loaded) {
		moved = *action;
		moved.sa_flags |= SA_ONSTACK;
		action = &moved;
	}
	return ((__typeof__(&sigaction))next(&real, "sigaction"))(number, action, old);
}

static sighandler_t install(void *real, int number, sighandler_t handler) {
	sighandler_t old = ((__typeof__(&signal))real)(number, handler);
	struct sigaction action;
	if (old != SIG_ERR && go_loaded && sigaction(number, NULL, &action) == 0)
		sigaction(number, &action, NULL);
	return old;
}

sighandler_t signal(int number, sighandler_t handler) {
	static void *_Atomic real;
	return install(next(&real, "signal"), number, handler);
}

// This is what signal means in a program that is compiled as strict ISO C.
sighandler_t __sysv_signal(int number, sighandler_t handler) {
	static void *_Atomic real;
	return install(next(&real, "__sysv_signal"), number, handler);
}

static bool ignore_unhandled(int number) {
	struct sigaction action;
	if (sigaction(number, NULL, &action) != 0 || (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN))
		return false;
	return signal(number, SIG_IGN) != SIG_ERR;
}

static void take_default_action(int number) {
	signal(number, SIG_DFL);
	raise(number);
}

// Go passes on a fault in one of the program's callbacks only if there is a handler. Otherwise Go itself crashes.
static void handle_faults(void) {
	static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE};
	struct sigaction action;
	for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
		if (sigaction(faults[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL)
			signal(faults[i], take_default_action);
}

// Go would give a thread 32 KiB, which a handler that was written for an ordinary stack may overrun.
enum { SIGNAL_STACK = 8 << 20 };

// It returns MAP_FAILED if the thread has a signal stack already, or cannot have one.
static void *add_signal_stack(void) {
	stack_t stack;
	if (sigaltstack(NULL, &stack) != 0 || !(stack.ss_flags & SS_DISABLE))
		return MAP_FAILED;
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
	void *memory = mmap(NULL, SIGNAL_STACK, PROT_READ | PROT_WRITE, flags, -1, 0);
	if (memory != MAP_FAILED)
		sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = SIGNAL_STACK}, NULL);
	return memory;
}

static void remove_signal_stack(void *memory) {
	if (memory != MAP_FAILED && sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0)
		munmap(memory, SIGNAL_STACK);
}

// Loading Go.

static __thread __attribute__((tls_model("initial-exec"))) bool adopted;

static bool is_adopted(void) { return adopted; }
static void flush(void) { fflush(NULL); }

// An error handler runs once its call has left Go, since it may throw an exception or call longjmp.
static __thread __attribute__((tls_model("initial-exec"))) struct handler {
	void (*function)(word, ...);
	word object, code, extra, by_value;
} pending;

static void post_handler(void *function, word object, word code, word extra, word by_value) {
	pending = (struct handler){function, object, code, extra, by_value};
}

static void run_handler(void) {
	struct handler h = pending;
	pending.function = NULL;
	if (h.by_value)
		h.function(h.object, h.code, h.extra);
	else // An int is the low half of a word.
		h.function((word)&h.object, &h.code, NULL);
}

// Shell in framework/internal/libmpi mirrors this.
static struct {
	_Atomic word phase, threads;
	word rank, size;
	char ***environ;
	void *malloc, *free, *flush, *thread_self, *is_adopted, *ignore_unhandled, *post_handler, *combine;
	int scalars[256];
} shell = {
	UNSTARTED, 0, 0, 0, &environ, malloc, free, flush, pthread_self, is_adopted, ignore_unhandled, post_handler, combine,
	{0},
};

static int (*go_call)(int function, word *args);
static void (*go_adopt_thread)(void);
static bool forked;

static _Noreturn void die(const char *what, const char *why) {
	fflush(NULL);
	dprintf(STDERR_FILENO, "mca: %s: %s\n", what, why);
	_exit(1);
}

// A forked child has none of Go's threads. To its exit handlers, MPI has been finalized.
static void after_fork(void) {
	forked = true;
	adopted = false;
	if (shell.phase == RUNNING)
		shell.phase = FINALIZED;
}

static pthread_key_t at_thread_exit;

static void thread_exits(void *signal_stack) {
	shell.threads--;
	remove_signal_stack(signal_stack);
}

// The program may change its directory before it calls MPI_Init, so the path is resolved when the shell is loaded.
static char folder[PATH_MAX];

__attribute__((constructor)) static void find_folder(void) {
	Dl_info self;
	if (dladdr(&shell, &self) && realpath(self.dli_fname, folder))
		*strrchr(folder, '/') = '\0';
}

// Go takes a thread that computes in C to be stuck in a system call, and its monitor then wakes thousands of times a
// second, on the program's cores. The threads that Go starts as it loads inherit this timer slack, and wake seldom.
static void *open_with_slack(const char *path) {
	enum { SLACK_NS = 4000000 };
	long own = prctl(PR_GET_TIMERSLACK);
	prctl(PR_SET_TIMERSLACK, (long)SLACK_NS);
	void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	prctl(PR_SET_TIMERSLACK, own);
	return library;
}

static void load(void) {
	char path[PATH_MAX + 32];
	snprintf(path, sizeof path, "%s/libmca-mpi.so", folder);
	struct sigaction urgent, pipe;
	sigaction(SIGURG, NULL, &urgent);
	sigaction(SIGPIPE, NULL, &pipe);
	go_loaded = true;
	handle_faults();
	void *library = open_with_slack(path);
	if (!library)
		die("libmpi is incomplete; run make libmpi, or install mca again", dlerror());
	go_call = dlsym(library, "mca_call");
	go_adopt_thread = dlsym(library, "mca_adopt_thread");
	pthread_key_create(&at_thread_exit, thread_exits);
	((void (*)(void *))dlsym(library, "mca_attach"))(&shell);
	// Go takes these two as it starts. It is built not to need the first, and passes on the second.
	sigaction(SIGURG, &urgent, NULL);
	if (pipe.sa_handler == SIG_IGN)
		sigaction(SIGPIPE, &pipe, NULL);
	pthread_atfork(NULL, NULL, after_fork);
	// Output goes through a pipe, where it would otherwise be held back, and lost if the job is ended.
	if (__fbufsize(stdout) != 1) // An unbuffered stream has a buffer of one byte, and is left so.
		setvbuf(stdout, NULL, _IOLBF, 0);
}

// adopt prepares a thread for its first call. Go's own threads inherit the mask that it is loaded with,
// so the program's signals go to the program's threads.
static void adopt(void) {
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	if (forked)
		die("a forked process called MPI", "only the process that called MPI_Init may");
	sigset_t all, mask;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);
	void *signal_stack = add_signal_stack();
	pthread_once(&once, load);
	pthread_setspecific(at_thread_exit, signal_stack);
	shell.threads++;
	go_adopt_thread();
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	adopted = true;
}

static inline int call(int function, word *args) {
	if (__builtin_expect(!adopted, false))
		adopt();
	int code = go_call(function, args);
	if (__builtin_expect(pending.function != NULL, false))
		run_handler();
	return code;
}

// What needs no Go.

static int store(int *to, int value) {
	if (!to)
		return ERR_ARG;
	*to = value;
	return SUCCESS;
}

int PMPI_Initialized(int *flag) { return store(flag, shell.phase != UNSTARTED); }
int PMPI_Finalized(int *flag) { return store(flag, shell.phase == FINALIZED); }
int PMPI_Get_version(int *major, int *minor) { return store(major, 3) | store(minor, 1); }
int PMPI_Pcontrol(int level) { return (void)level, SUCCESS; }
word PMPI_Aint_add(word base, word offset) { return (uintptr_t)base + offset; }
word PMPI_Aint_diff(word a, word b) { return (uintptr_t)a - b; }
int PMPIX_Query_cuda_support(void) { return false; }
int PMPIX_Query_hip_support(void) { return false; }
int PMPIX_Query_ze_support(void) { return false; }

int PMPI_Get_library_version(char *text, int *length) {
	return text ? store(length, sprintf(text, "mca libmpi, MPI 3.1 with the binary interface of MPICH")) : ERR_ARG;
}

static double seconds(int (*read)(clockid_t, struct timespec *)) {
	struct timespec t;
	read(CLOCK_MONOTONIC, &t);
	return t.tv_sec + t.tv_nsec * 1e-9;
}

double PMPI_Wtime(void) { return seconds(clock_gettime); }
double PMPI_Wtick(void) { return seconds(clock_getres); }

// This is MPI_COMM_DUP_FN and its kin.
int MPIR_Dup_fn(int object, int keyval, void *extra, void *value, void **copy, int *flag) {
	(void)object, (void)keyval, (void)extra;
	*copy = value;
	return store(flag, true);
}

// MPICH's Fortran library sets the first two.
int *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
int MPIR_F08_MPI_STATUS_IGNORE_OBJ[5], MPIR_F08_MPI_STATUSES_IGNORE_OBJ[5];
int *MPI_F08_STATUS_IGNORE = MPIR_F08_MPI_STATUS_IGNORE_OBJ;
int *MPI_F08_STATUSES_IGNORE = MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
int MPIR_fortran_true = 1, MPIR_fortran_false = 0;
int *const MPI_UNWEIGHTED = (int *)2, *const MPI_WEIGHTS_EMPTY = (int *)3;
void *const MPI_T_PVAR_ALL_HANDLES = (void *)1;

// Programs ask these questions in loops, and loggers ask for the rank even in a forked child.
// call_or_recall gives the answer if the first argument is the handle, and otherwise calls Go.
static int call_or_recall(int function, word *args, int handle, word answer) {
	bool known = handle && (int)args[0] == handle && args[1] && (shell.phase == RUNNING || forked);
	return known ? store((int *)args[1], answer) : call(function, args);
}

static int call_rank(int function, word *args) { return call_or_recall(function, args, COMM_WORLD, shell.rank); }
static int call_size(int function, word *args) { return call_or_recall(function, args, COMM_WORLD, shell.size); }

// The second byte of a scalar type's handle is its size.
static int call_type_size(int function, word *args) {
	return call_or_recall(function, args, shell.scalars[args[0] & 0xff], args[0] >> 8 & 0xff);
}

// Programs call MPI_Abort from signal handlers, and a thread that was interrupted in Go cannot enter it again.
// So another thread makes the call.
static void *run_abort(void *args) {
	word *a = args;
	return (void *)(word)call(a[2], a);
}

static int call_on_new_thread(int function, word *args) {
	pthread_t thread;
	word a[] = {args[0], args[1], function};
	if (pthread_create(&thread, NULL, run_abort, a) != 0)
		return call(function, args);
	pthread_timedjoin_np(thread, NULL, &(struct timespec){.tv_sec = time(NULL) + 10});
	_exit(args[1] & 0xff ? args[1] : 1);
}

// MPICH's Fortran library does not load unless every function of MPI 5 exists, whereas mpi4py takes one that
// exists to work. So the unsupported ones are resolved as they are bound, and are null to mpi4py.
static bool binding_mpi4py(void) {
	const struct link_map *last = _r_debug.r_map;
	while (last && last->l_next)
		last = last->l_next;
	return last && strstr(last->l_name, "/mpi4py/");
}

#include "symbols.c"
