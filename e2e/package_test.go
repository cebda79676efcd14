//go:build faults

package e2e

import (
	"debug/elf"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/testkit/smtptest"
)

func TestPackageInstallsOneStaticFileThatWorks(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	runProgram(t, "", "make", "-C", "..", "install", "DESTDIR="+root, "PREFIX=/opt/the forum")
	n := newNode(t, []string{"dev"}, "DATA="+t.TempDir())
	n.binary = filepath.Join(root, "opt/the forum/bin/forumd")

	file, err := elf.Open(n.binary)
	require.NoError(t, err)
	defer file.Close()
	libraries, err := file.ImportedLibraries()
	require.NoError(t, err)
	assert.Empty(t, libraries)

	journey(n.start(), func(string) smtptest.Mail { return smtptest.Mail(n.nextMail()) })
	n.stop()
}
