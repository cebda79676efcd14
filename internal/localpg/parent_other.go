//go:build !linux

package localpg

import "syscall"

// DieWithParent needs Linux. Elsewhere the next start evicts the orphan.
func DieWithParent(*syscall.SysProcAttr) {}
