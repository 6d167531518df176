package s3_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/mca/mca/framework/store/storetest"
	"github.com/mca/mca/plugins/examples/s3"
)

const identities = `{"identities": [{"name": "test", "credentials": [{"accessKey": "test", "secretKey": "hunter2"}],
	"actions": ["Admin", "Read", "Write", "List"]}]}`

// startServer runs SeaweedFS on loopback, and returns the parameters that reach its bucket.
func startServer(t *testing.T) []string {
	if os.Getenv("WEED") == "" {
		t.Fatal("run make test-s3, which installs the server")
	}
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/s3.json", []byte(identities), 0o600); err != nil {
		t.Fatal(err)
	}
	args := []string{
		"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.volumeSizeLimitMB=256", "-master.raftHashicorp",
		"-s3", "-s3.config=" + dir + "/s3.json", "-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0",
		"-s3.localSocket=" + dir + "/s", "-filer.localSocket=" + dir + "/f",
	}
	var taken []net.Listener
	for _, flag := range []string{
		"s3.port", "s3.port.grpc", "master.port", "master.port.grpc",
		"volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc",
	} {
		for port := 21000; ; port++ { // These ports are below those that the kernel hands out.
			if l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
				args, taken = append(args, fmt.Sprint("-", flag, "=", port)), append(taken, l)
				break
			}
		}
	}
	for _, l := range taken {
		l.Close()
	}
	var log strings.Builder
	server := exec.CommandContext(t.Context(), os.Getenv("WEED"), args...)
	server.Dir, server.Stderr = dir, &log
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Wait() // It always fails, because the context kills the server.
		if t.Failed() {
			t.Log(log.String()[max(0, log.Len()-3000):])
		}
	})
	t.Setenv("AWS_ACCESS_KEY_ID", "test")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
	address := taken[0].Addr().String()
	client, err := minio.New(address, &minio.Options{Creds: credentials.NewEnvAWS(), MaxRetries: 1})
	if err != nil {
		t.Fatal(err)
	}
	// The only sign that the server is ready is that it accepts an object.
	for start := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		_ = client.MakeBucket(t.Context(), "snapshots", minio.MakeBucketOptions{})
		body := strings.NewReader("x")
		if _, err := client.PutObject(t.Context(), "snapshots", "ready", body, 1, minio.PutObjectOptions{}); err == nil {
			return []string{"store_s3_endpoint=http://" + address, "store_s3_bucket=snapshots"}
		} else if time.Since(start) > 2*time.Minute {
			t.Fatal("the server did not come up: ", err)
		}
	}
}

func TestAgainstARealServer(t *testing.T) {
	settings := startServer(t)
	t.Run("CompiledIn", func(t *testing.T) { storetest.Run(t, s3.Component, settings...) })

	bin, dir := os.Getenv("MCA_BIN"), t.TempDir()
	var flags []string
	for _, setting := range settings {
		flags = append(flags, "--param", setting)
	}
	mca := func(status int, command string, args ...string) string {
		t.Helper()
		cmd := exec.Command(bin+"/mca", slices.Concat(strings.Fields(command), flags, args)...)
		out, err := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != status {
			t.Fatalf("mca %s: %v\n%s", command, err, out)
		}
		return string(out)
	}
	mca(0, "plugin check", bin+"/mca-store-s3")

	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("MCA_PARAM_store_s3_secret_key", "hunter2")
	flags = append(flags, "--param", "store=s3", "--param", "store_s3_access_key=test")
	heat, checksum := []string{bin + "/heat", "-size", "256", "-steps", "20000"}, regexp.MustCompile(`checksum \w+`)
	want := checksum.FindString(mca(0, "run -n 2", heat...))
	mca(75, "run -n 2 --param checkpoint_stop_after=50ms --param checkpoint_dir="+dir, heat...)
	flags = nil // The checkpoint directory records the store's parameters.
	if record, err := os.ReadFile(dir + "/mca-store.json"); err != nil || strings.Contains(string(record), "hunter2") {
		t.Errorf("the store's record has the secret, or is missing: %v\n%s", err, record)
	}
	mca(0, "snapshot verify", dir)
	out := mca(0, "restart -n 3 --param checkpoint_stop_after=0", dir)
	local, _ := filepath.Glob(dir + "/*/*")
	if checksum.FindString(out) != want || !strings.Contains(out, "restarted at step") || len(local) > 0 {
		t.Errorf("want %s and no local files; got %v and\n%s", want, local, out)
	}
}
