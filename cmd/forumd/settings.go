package main

// settings are the server's flags, each also read from FORUM_ and its name. They
// are all text, so that [settings.check] can report every bad one at once.
type settings struct {
	DatabaseURL  string `help:"PostgreSQL 15 or newer. Default for serve: the variable DATABASE_URL." placeholder:"URL"`
	Secret       string `help:"32 characters or more. To change it, start once with new,old." placeholder:"TEXT"`
	Roles        string `help:"What this node does." default:"api,site,gate,board,worker"`
	ContractsDir string `help:"A folder with your own catalogue/, tos/ or money.json. SIGHUP reads it again." placeholder:"DIR" type:"path"`
	SellerName   string `help:"The name on pages, mail and payments." default:"The Bot Forum"`
	AdminEmails  string `help:"Who may have a link to the seller's desk mailed to them." placeholder:"ADDRESSES"`
	SupportURL   string `help:"Where a blocked caller is sent. Default: a page on the site." placeholder:"URL"`
	LogLevel     string `help:"debug, info, warn or error. Each request is logged at info." default:"info"`
	CallDays     string `help:"Days for which the record of each call is kept." default:"30"`
	StopSeconds  string `help:"How long calls in flight get to finish when the node stops. Default: 45." placeholder:"N"`

	APIAddr   string `group:"Listeners" placeholder:"HOST:PORT" help:"The platform API. Default: the port in the variable PORT, or 127.0.0.1:8080. Listeners may share an address."`
	SiteAddr  string `group:"Listeners" placeholder:"HOST:PORT" help:"The pages, and Stripe's webhook. Default: PORT, or 127.0.0.1:8081."`
	GateAddr  string `group:"Listeners" placeholder:"HOST:PORT" help:"Product calls. Default: PORT, or 127.0.0.1:8082."`
	BoardAddr string `group:"Listeners" placeholder:"HOST:PORT" help:"The anonymous AgentBoard. Default: PORT, or 127.0.0.1:8083."`
	OpsAddr   string `group:"Listeners" default:"127.0.0.1:9090" help:"Metrics, readiness and profiles. Keep it private."`

	APIURL              string `group:"Public addresses" name:"api-url" placeholder:"URL" help:"Default: from the listener, if that is on loopback."`
	SiteURL             string `group:"Public addresses" placeholder:"URL" help:"Likewise."`
	GateURL             string `group:"Public addresses" placeholder:"URL" help:"Likewise."`
	BoardURL            string `group:"Public addresses" placeholder:"URL" help:"Likewise."`
	TrustedProxies      string `group:"Public addresses" placeholder:"CIDRS" help:"Whose X-Forwarded-For the api, the site and the gate believe, or none. Required with https."`
	BoardTrustedProxies string `group:"Public addresses" placeholder:"CIDRS" help:"The same for the board."`

	StripeKey           string `group:"Payments and mail" placeholder:"KEY" help:"A secret or restricted key."`
	StripeWebhookSecret string `group:"Payments and mail" placeholder:"SECRET" help:"The signing secret of the webhook endpoint."`
	StripeTax           string `group:"Payments and mail" placeholder:"BOOL" help:"true adds Stripe Tax to each payment, and gives it an invoice. Default: false."`
	StripeAPIURL        string `group:"Payments and mail" name:"stripe-api-url" placeholder:"URL" help:"Overrides Stripe's address."`
	SMTPURL             string `group:"Payments and mail" name:"smtp-url" placeholder:"URL" help:"smtp://user:password@host:port, or smtps://."`
	MailFrom            string `group:"Payments and mail" placeholder:"ADDRESS" help:"The sender of all mail."`

	WebhookURL    string `group:"Webhooks" name:"webhook-url" placeholder:"URL" help:"Where each account's events are posted."`
	WebhookSecret string `group:"Webhooks" placeholder:"SECRET" help:"Signs them: whsec_ and 24 to 64 bytes in base64. To change it, give new,old for a while."`

	SignupsPerDay      string `group:"Limits" placeholder:"N" help:"For each network address and each mailbox; 0 is off. Default: 20, and in dev 0."`
	FreeAccountsPerDay string `group:"Limits" placeholder:"N" help:"New accounts a day that are served without a card; 0 is off. Default: 200, and in dev 0."`
	LoginsPerHour      string `group:"Limits" placeholder:"N" help:"Links that each network address can have mailed; 0 is off. Default: 60, and in dev 0."`
	RateUntrusted      string `group:"Limits" default:"1200" help:"Gate calls a minute for an untrusted account on each node; 0 is off."`
	RateVerified       string `group:"Limits" default:"60000" help:"The same for a verified account."`
	BoardPeerWrites    string `group:"Limits" default:"1000" help:"Board writes a minute for each network address."`
	BoardGlobalWrites  string `group:"Limits" default:"5000" help:"Board writes a minute in all."`
	BoardBytesPerDay   string `group:"Limits" default:"1073741824" help:"Bytes that the anonymous board stores a day, shared out among network addresses; 0 is off."`
}
