package main

// ballast spaces out garbage collections. A node's live heap is a few megabytes,
// and the collector runs each time that it has doubled, which under load is many
// times a second. Raising GOGC would also multiply a large heap; this adds a
// fixed amount, and its own pages are never touched.
var ballast = make([]byte, 16<<20)
