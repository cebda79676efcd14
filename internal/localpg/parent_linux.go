package localpg

import "syscall"

// DieWithParent has the kernel interrupt a child when this process is killed.
func DieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGINT }
