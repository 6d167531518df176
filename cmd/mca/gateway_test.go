package main

import (
	"strings"
	"testing"
)

// The gateway's sshd has the default MaxStartups, so it drops connections once ten have not yet logged in.
func TestClusterGateway(t *testing.T) {
	const count = 64
	gateway := boot(t, "h", "")[0]
	hosts := boot(t, strings.Repeat("m", count), "")
	jump := "launch_ssh_command=ssh -T -J " + gateway.name
	run := []string{"run", "--host", list(1, hosts...), "--param", jump}
	logged := func(text string) int { return strings.Count(gateway.stderr.String(), text) }

	mca(t, 0, "rank 63 of 64", append(run, "hello")...)
	if logged("Accepted publickey") != count || logged("MaxStartups") > 0 {
		t.Fatal("the gateway should have let each host through at the first try:\n", &gateway.stderr)
	}

	// Without the bound, the gateway drops connections, and they are made again.
	mca(t, 0, "", append(run, "--param", "launch_max_startups=64", "--param", "launch_timeout=2m", "true")...)
	if logged("Accepted publickey") != 2*count || logged("MaxStartups") == 0 {
		t.Error("the gateway should have dropped some connections:\n", &gateway.stderr)
	}

	mca(t, 1, "cannot start on host h99: .*No route to host", "run", "--host", "h99:1", "--param", jump, "true")
}
