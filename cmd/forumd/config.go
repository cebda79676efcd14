package main

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"net/mail"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	contracts "forum.bot/forum/contracts_vendor"
	"forum.bot/forum/gate"
	"forum.bot/forum/internal/mailer"
	"forum.bot/forum/internal/postgres"
	"forum.bot/forum/internal/web"
)

const minSecretChars = 32

// config is the settings, checked.
type config struct {
	databaseURL string
	secrets     []string
	logLevel    slog.Level

	api, site, gate, board, ops listener
	worker                      bool

	contracts              *contracts.Set
	sellerName, supportURL string
	proxies, boardProxies  web.Proxies

	stripeKey, stripeWebhookSecret, stripeAPIURL string
	mailFrom                                     string
	sendMail                                     mailer.Sender

	signupsPerDay, rateUntrusted, rateVerified int
	boardPeerWrites, boardGlobalWrites         int
}

// needsCore reports whether this node runs any part of the platform.
func (c *config) needsCore() bool { return c.api.on || c.site.on || c.worker }

// checker collects what is wrong with the settings. It never repeats a value,
// which could be a secret.
type checker struct {
	faults []string
	// dev supplies what production must be given.
	dev bool
}

func (k *checker) fault(name, format string, args ...any) {
	k.faults = append(k.faults, "FORUM_"+name+" "+fmt.Sprintf(format, args...))
}

// check returns the settings that this node's roles need, or all their faults.
func (s *settings) check(dev bool) (*config, error) {
	k := &checker{dev: dev}
	c := &config{databaseURL: k.required("DATABASE_URL", s.DatabaseURL), sellerName: strings.TrimSpace(s.SellerName)}
	if _, err := postgres.ParseURL(c.databaseURL); c.databaseURL != "" && err != nil {
		k.fault("DATABASE_URL", "%v", err)
	}
	c.secrets = k.secrets(k.required("SECRET", s.Secret))
	if c.logLevel.UnmarshalText([]byte(cmp.Or(strings.TrimSpace(s.LogLevel), "info"))) != nil {
		k.fault("LOG_LEVEL", "must be debug, info, warn or error")
	}
	k.listeners(s, c)

	if c.needsCore() || c.gate.on {
		c.contracts = k.contracts(s.ContractsDir, c.gate.on)
		c.supportURL = k.supportURL(s.SupportURL)
	}
	if c.needsCore() {
		k.platform(s, c)
	}
	if c.gate.on {
		c.rateUntrusted = k.number("RATE_UNTRUSTED", s.RateUntrusted, 0)
		c.rateVerified = k.number("RATE_VERIFIED", s.RateVerified, 0)
	}
	if c.gate.on || c.board.on {
		c.boardPeerWrites = k.number("BOARD_PEER_WRITES", s.BoardPeerWrites, 1)
		c.boardGlobalWrites = k.number("BOARD_GLOBAL_WRITES", s.BoardGlobalWrites, 1)
	}
	return c, k.err()
}

func (k *checker) err() error {
	if len(k.faults) == 0 {
		return nil
	}
	return fmt.Errorf("the settings are not usable:\n%s", strings.Join(k.faults, "\n"))
}

func (k *checker) listeners(s *settings, c *config) {
	roles := list(strings.ToLower(s.Roles))
	unknown := func(role string) bool {
		return !slices.Contains([]string{"api", "site", "gate", "board", "worker"}, role)
	}
	if len(roles) == 0 || slices.ContainsFunc(roles, unknown) {
		k.fault("ROLES", "must list some of api, site, gate, board and worker")
	}
	has := func(role string) bool { return slices.Contains(roles, role) }
	c.worker = has("worker")
	// A node also needs the URLs of the listeners that its own answers link to.
	c.api = k.listener("API", s.APIAddr, s.APIURL, has("api"), has("api") || has("site"))
	c.site = k.listener("SITE", s.SiteAddr, s.SiteURL, has("site"), has("api") || has("site") || has("gate") || c.worker)
	c.gate = k.listener("GATE", s.GateAddr, s.GateURL, has("gate"), has("api") || has("site") || has("gate"))
	c.board = k.listener("BOARD", s.BoardAddr, s.BoardURL, has("board"), has("board"))
	c.ops = k.listener("OPS", s.OpsAddr, "", true, false)
	if c.api.on {
		c.proxies = k.proxies("TRUSTED_PROXIES", s.TrustedProxies, c.api, c.site, c.gate)
	}
	if c.board.on {
		c.boardProxies = k.proxies("BOARD_TRUSTED_PROXIES", s.BoardTrustedProxies, c.board)
	}
}

func (k *checker) platform(s *settings, c *config) {
	if c.sellerName == "" || !utf8.ValidString(c.sellerName) || strings.ContainsFunc(c.sellerName, unicode.IsControl) {
		k.fault("SELLER_NAME", "must be one line of text")
	}
	signups := "20"
	if k.dev {
		signups = "0"
	}
	c.signupsPerDay = k.number("SIGNUPS_PER_DAY", cmp.Or(s.SignupsPerDay, signups), 0)

	c.stripeKey, c.stripeAPIURL = k.required("STRIPE_KEY", s.StripeKey), k.baseURL("STRIPE_API_URL", s.StripeAPIURL)
	if c.stripeWebhookSecret = strings.TrimSpace(s.StripeWebhookSecret); c.site.on && c.stripeWebhookSecret == "" && (c.stripeKey != "" || !k.dev) {
		k.fault("STRIPE_WEBHOOK_SECRET", "is required")
	}
	if !c.worker {
		return
	}
	from, err := mail.ParseAddress(cmp.Or(k.required("MAIL_FROM", s.MailFrom), "forum@localhost"))
	if err != nil {
		k.fault("MAIL_FROM", "must be an address such as billing@example.com, or Name <billing@example.com>")
	} else {
		from.Name = cmp.Or(from.Name, c.sellerName)
		c.mailFrom = from.String()
	}
	if server := k.required("SMTP_URL", s.SMTPURL); server != "" {
		if c.sendMail, err = mailer.SMTP(server, c.mailFrom); err != nil {
			k.fault("SMTP_URL", "%v", err)
		}
	}
}

func (k *checker) required(name, value string) string {
	if value = strings.TrimSpace(value); value == "" && !k.dev {
		k.fault(name, "is required")
	}
	return value
}

func (k *checker) secrets(value string) []string {
	if value == "" {
		return nil
	}
	secrets := strings.Split(value, ",")
	for i := range secrets {
		if secrets[i] = strings.TrimSpace(secrets[i]); utf8.RuneCountInString(secrets[i]) < minSecretChars {
			k.fault("SECRET", "must have %d characters or more, and a comma only between a new and an old one; try `openssl rand -hex 32`", minSecretChars)
			break
		}
	}
	return secrets
}

func (k *checker) number(name, value string, least int) int {
	n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 32)
	if err != nil || int(n) < least {
		k.fault(name, "must be a whole number from %d to 2147483647, in digits only", least)
	}
	return int(n)
}

func (k *checker) contracts(dir string, expandsHeaders bool) *contracts.Set {
	set, err := contracts.Load(strings.TrimSpace(dir))
	if err == nil && expandsHeaders {
		err = gate.CheckEnvironment(set.Products)
	}
	if err != nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			k.fault("CONTRACTS_DIR:", "%s", line)
		}
	}
	return set
}

func (k *checker) supportURL(value string) string {
	value = strings.TrimSpace(value)
	u, err := url.Parse(value)
	if value != "" && (err != nil || !slices.Contains([]string{"http", "https", "mailto"}, u.Scheme) || u.Host == "" && u.Opaque == "") {
		k.fault("SUPPORT_URL", "must be an http, https or mailto URL")
	}
	return value
}

// baseURL returns a scheme and host with no trailing slash, or "" for none.
func (k *checker) baseURL(name, value string) string {
	if value = strings.TrimRight(strings.TrimSpace(value), "/"); value == "" {
		return ""
	}
	u, err := url.Parse(value)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(value, "?# ") {
		k.fault(name, "must be a URL such as https://api.example.com, with no query")
		return value
	}
	u.Host = strings.ToLower(u.Host)
	return u.String()
}

func (k *checker) listener(name, addr, publicURL string, on, linked bool) listener {
	l := listener{name: strings.ToLower(name), addr: strings.TrimSpace(addr), on: on}
	if !on && !linked {
		return l
	}
	l.url = k.baseURL(name+"_URL", publicURL)
	host, port, err := net.SplitHostPort(l.addr)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		k.fault(name+"_ADDR", "must be host:port, such as 127.0.0.1:8080 or :8080")
	} else if ip, _ := netip.ParseAddr(host); linked && l.url == "" && host != "localhost" && !ip.IsLoopback() {
		k.fault(name+"_URL", "is required, because FORUM_%s_ADDR is not on loopback", name)
	}
	return l
}

func (k *checker) proxies(name, value string, public ...listener) (proxies web.Proxies) {
	networks := list(strings.ToLower(value))
	if len(networks) == 0 && slices.ContainsFunc(public, func(l listener) bool { return strings.HasPrefix(l.url, "https:") }) {
		k.fault(name, "is required with an https URL: give your TLS proxy's addresses, or none. Otherwise all callers share the proxy's limits")
	}
	if slices.Equal(networks, []string{"none"}) {
		return nil
	}
	for _, text := range networks {
		network, err := netip.ParsePrefix(text)
		if addr, addrErr := netip.ParseAddr(text); addrErr == nil {
			network, err = addr.Prefix(addr.BitLen())
		}
		if err != nil {
			k.fault(name, "must be none, or a list of addresses and networks such as 127.0.0.1,10.0.0.0/8")
			break
		}
		proxies = append(proxies, network)
	}
	return proxies
}

// list splits at commas and spaces.
func list(value string) []string {
	return strings.FieldsFunc(value, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}
