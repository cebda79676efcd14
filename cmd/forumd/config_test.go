package main

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// parse returns the settings that an environment of NAME=value, less FORUM_, gives
// alone, and the names that there are.
func parse(t *testing.T, environment ...string) (s *settings, names []string) {
	t.Helper()
	s = new(settings)
	parser, err := kong.New(s, kong.DefaultEnvars("FORUM"))
	require.NoError(t, err)
	for _, flag := range parser.Model.Flags {
		for _, name := range flag.Envs {
			names = append(names, name)
			t.Setenv(name, "")
		}
	}
	for _, variable := range environment {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv("FORUM_"+name, value)
	}
	tidyEnvironment()
	_, err = parser.Parse(nil)
	require.NoError(t, err)
	return s, names
}

var blanks = []string{"SECRET=" + strings.Repeat("s", minSecretChars), "STRIPE_KEY=sk_test_1", "STRIPE_WEBHOOK_SECRET=whsec_1"}

// example returns the settings in the example environment file.
func example(t *testing.T) (set, commentedOut []string) {
	t.Helper()
	content, err := os.ReadFile("../../deploy/forumd.env.example")
	require.NoError(t, err)
	for _, line := range regexp.MustCompile(`(?m)^(#?)FORUM_(\w+)='(.*)'$`).FindAllStringSubmatch(string(content), -1) {
		if line[1] == "" {
			set = append(set, line[2]+"="+line[3])
		} else {
			commentedOut = append(commentedOut, line[2]+"="+line[3])
		}
	}
	return set, commentedOut
}

func TestTheExampleEnvironmentNeedsOnlyItsBlanksFilled(t *testing.T) {
	set, commentedOut := example(t)
	s, names := parse(t, set...)
	_, err := s.check(false)
	require.ErrorContains(t, err, "FORUM_SECRET is required", "an example must not be a usable secret")
	for _, variable := range append(commentedOut, set...) {
		name, _, _ := strings.Cut(variable, "=")
		assert.Contains(t, names, "FORUM_"+name)
	}

	s, _ = parse(t, append(set, blanks...)...)
	_, err = s.check(false)
	assert.NoError(t, err)
}

func TestABadSettingIsNamedAlone(t *testing.T) {
	set, _ := example(t)
	for _, bad := range []string{
		"ROLES=api,gateway", "ROLES=,", "SECRET=short", blanks[0] + ",short", blanks[0] + ",",
		"API_ADDR=8080", "API_ADDR=:99999", "OPS_ADDR=localhost", "SITE_URL=www.example.com", "GATE_URL=https://gate.example.com/?a=1",
		"TRUSTED_PROXIES=", "TRUSTED_PROXIES=none,127.0.0.1", "BOARD_TRUSTED_PROXIES=", "BOARD_TRUSTED_PROXIES=caddy",
		"SIGNUPS_PER_DAY=-1", "FREE_ACCOUNTS_PER_DAY=many", "RATE_UNTRUSTED=1,200", "RATE_VERIFIED=99999999999", "BOARD_PEER_WRITES=0",
		"MAIL_FROM=nobody", "SMTP_URL=smtp.example.com:587", "SUPPORT_URL=javascript:alert(1)", "SELLER_NAME=two\nlines",
		"CONTRACTS_DIR=" + t.TempDir() + "/missing",
	} {
		s, _ := parse(t, slices.Concat(set, blanks, []string{bad})...)
		_, err := s.check(false)
		require.Error(t, err, bad)
		name, _, _ := strings.Cut(bad, "=")
		assert.Regexp(t, `^the settings are not usable:\nFORUM_`+name+`\b.*$`, err.Error(), bad)
	}
}

func TestAListenerOffLoopbackNeedsItsURL(t *testing.T) {
	s, _ := parse(t, "BOARD_ADDR=:8083")
	_, err := s.check(true)
	assert.ErrorContains(t, err, "FORUM_BOARD_URL is required")
}

func TestTheUnitWaitsLongerThanAStopTakes(t *testing.T) {
	unit, err := os.ReadFile("../../deploy/forumd.service")
	require.NoError(t, err)
	match := regexp.MustCompile(`(?m)^TimeoutStopSec=(\d+)$`).FindSubmatch(unit)
	require.NotNil(t, match)
	seconds, err := strconv.Atoi(string(match[1]))
	require.NoError(t, err)
	assert.Greater(t, time.Duration(seconds)*time.Second, stopNotice+defaultStopSeconds*time.Second+cutTimeout)
}
