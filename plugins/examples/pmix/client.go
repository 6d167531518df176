package pmix

/*
#cgo pkg-config: pmix
#include <stdlib.h>
#include <string.h>
#include <pmix.h>
#include <pmix_version.h>

// Older versions lack PMIx_Info_load.
#if PMIX_VERSION_MAJOR < 4 || PMIX_VERSION_MAJOR == 4 && PMIX_VERSION_MINOR < 2
#error "the pmix plugin needs libpmix 4.2 or later; set PKG_CONFIG_PATH to find one, or use srun --mpi=pmi2"
#endif

// These wrap what cgo cannot reach: macros and unions.

static pmix_status_t fetch(pmix_proc_t proc, pmix_rank_t rank, const char *key, pmix_data_type_t type,
		pmix_value_t **value) {
	bool yes = true;
	pmix_info_t collected; // The fence has collected all data, so a missing key is not waited for.
	PMIx_Info_load(&collected, PMIX_IMMEDIATE, &yes, PMIX_BOOL);
	proc.rank = rank;
	pmix_status_t status = PMIx_Get(&proc, key, &collected, rank != PMIX_RANK_WILDCARD, value);
	if (status == PMIX_SUCCESS && (*value)->type != type) {
		PMIX_VALUE_RELEASE(*value);
		return PMIX_ERR_TYPE_MISMATCH;
	}
	return status;
}

static pmix_status_t describe_job(pmix_proc_t self, uint32_t *size, char **peers) {
	pmix_value_t *value;
	pmix_status_t status = fetch(self, PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32, &value);
	if (status != PMIX_SUCCESS) return status;
	*size = value->data.uint32;
	PMIX_VALUE_RELEASE(value);
	status = fetch(self, PMIX_RANK_WILDCARD, PMIX_LOCAL_PEERS, PMIX_STRING, &value);
	if (status != PMIX_SUCCESS) return status;
	*peers = strdup(value->data.string);
	PMIX_VALUE_RELEASE(value);
	return status;
}

static pmix_status_t get_bytes(pmix_proc_t self, pmix_rank_t rank, const char *key, pmix_byte_object_t *bytes) {
	pmix_value_t *value;
	pmix_status_t status = fetch(self, rank, key, PMIX_BYTE_OBJECT, &value);
	if (status != PMIX_SUCCESS) return status;
	*bytes = value->data.bo; // The caller frees it.
	value->type = PMIX_UNDEF;
	PMIX_VALUE_RELEASE(value);
	return status;
}

static pmix_status_t put_bytes(const char *key, void *data, size_t size) {
	pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {data, size}};
	return PMIx_Put(PMIX_GLOBAL, key, &value);
}

static pmix_status_t fence(void) {
	bool yes = true;
	pmix_info_t collect;
	PMIx_Info_load(&collect, PMIX_COLLECT_DATA, &yes, PMIX_BOOL);
	pmix_status_t status = PMIx_Commit();
	return status != PMIX_SUCCESS ? status : PMIx_Fence(NULL, 0, &collect, 1);
}
*/
import "C"

import (
	"fmt"
	"unsafe"

	"github.com/mca/mca/framework/bootstrap"
)

// A client is this process's connection to the launcher's PMIx server. libpmix copies all that it is given.
type client struct{ self C.pmix_proc_t }

func failure(call string, status C.pmix_status_t) error {
	if status == C.PMIX_SUCCESS {
		return nil
	}
	return fmt.Errorf("PMIx cannot %s: %s", call, C.GoString(C.PMIx_Error_string(status)))
}

func connect() (*client, error) {
	c := &client{}
	if err := failure("reach the launcher's server", C.PMIx_Init(&c.self, nil, 0)); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *client) rank() int { return int(c.self.rank) }

func (c *client) describeJob() (size int, localPeers string, err error) {
	var n C.uint32_t
	var peers *C.char
	err = failure("describe the job", C.describe_job(c.self, &n, &peers))
	defer C.free(unsafe.Pointer(peers))
	return int(n), C.GoString(peers), err
}

func (*client) put(key string, value []byte) error {
	name, data := C.CString(key), C.CBytes(value)
	defer C.free(unsafe.Pointer(name))
	defer C.free(data)
	return failure("put "+key, C.put_bytes(name, data, C.size_t(len(value))))
}

// get returns the value that rank put under key. An empty value counts as not found.
func (c *client) get(rank int, key string) ([]byte, error) {
	name := C.CString(key)
	defer C.free(unsafe.Pointer(name))
	var value C.pmix_byte_object_t
	status := C.get_bytes(c.self, C.pmix_rank_t(rank), name, &value)
	defer C.free(unsafe.Pointer(value.bytes))
	if status == C.PMIX_ERR_NOT_FOUND || status == C.PMIX_SUCCESS && value.size == 0 {
		return nil, bootstrap.ErrNotFound
	}
	return C.GoBytes(unsafe.Pointer(value.bytes), C.int(value.size)), failure("get "+key, status)
}

func (*client) fence() error    { return failure("complete a fence", C.fence()) }
func (*client) finalize() error { return failure("leave the job", C.PMIx_Finalize(nil, 0)) }
