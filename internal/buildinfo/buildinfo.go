// Package buildinfo says which build this is.
package buildinfo

import (
	"runtime/debug"
	"sync"
)

// Version returns the build's commit id, or its module version if it has none.
var Version = sync.OnceValue(func() string {
	info, ok := debug.ReadBuildInfo()
	if !ok || info.Main.Version == "" {
		return "(devel)"
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			return setting.Value
		}
	}
	return info.Main.Version
})
