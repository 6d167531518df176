package main

// windowSuites are the one-sided calls. No peer answers a Get while its program computes, so that case is set against
// a Get from a rank of mca that waits.
func windowSuites() []arena {
	waiting := ours("--param btl=tcp").called("mca, waiting")
	waiting.step = "window-get"
	return []arena{
		{ranks: 2, contenders: shmContenders(), cases: windowCases("shm")},
		{ranks: 2, contenders: tcpContenders(), cases: windowCases("tcp")},
		{ranks: 2, contenders: []contender{ours("--param btl=tcp"), waiting}, cases: []benchCase{
			{"tcp: Get from a computing rank", "window-get-busy", 8, 0},
		}},
	}
}

func windowCases(where string) []benchCase {
	return []benchCase{
		{where + ": Put and Flush 8 B", "window-put", 8, 1.1},
		{where + ": Put and Flush 1 MiB", "window-put", 1 << 20, 1.1},
		{where + ": FetchAdd", "window-fetch-add", 8, 1.1},
	}
}
