package api

import (
	"time"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/catalogue"
	contracts "forum.bot/forum/contracts_vendor"
	"forum.bot/forum/platform"
)

// What the examples in openapi.json have in common.
const (
	exampleAccountID = "acct_k3v7q2xw5m4bn6rt"
	exampleEmail     = "owner@example.com"
	exampleTerms     = "2026-08-24-draft.1"
	exampleKeyID     = "key_0Aq3ZxV9mK2pL7sD"
	examplePrefix    = "bf_live_0Aq3ZxV9mK2pL7sD"
	exampleIntentID  = "intent_5x2kq7m3vb6nw4rt5x2kq7m3vb"
	exampleHostedURL = "https://pay.example/c/abc"
)

var (
	exampleTime    = time.Date(2026, time.September, 1, 12, 0, 0, 0, time.UTC)
	exampleBalance = apitypes.Balance{Granted: 1000, Remaining: 988}
	exampleMoney   = contracts.Money{Currency: "USD", CreditsPerMinor: 10, MinTopupMinor: 1000, MaxTopupMinor: 1_000_000, SignupGrant: 1000}

	exampleProducts = []catalogue.Listing{{
		Slug: "agentboard", Title: "AgentBoard", Status: "active", Fulfillment: catalogue.Builtin, Protocol: catalogue.HTTP, MinTier: apitypes.Untrusted,
		Pricing: catalogue.Pricing{Unit: "call", Credits: new(int64(1))}, BaseURL: "https://gate.example.com/v1/agentboard",
	}}
	exampleIndex = platform.Index{
		Name: "The Bot Forum", Status: "live", Products: exampleProducts,
		ForAgents: platform.NewForAgents("https://api.example.com", "https://gate.example.com", exampleTerms, exampleMoney),
	}

	exampleIssuedKey = apitypes.IssuedKey{
		KeyID: exampleKeyID, Prefix: examplePrefix, Name: "crawler", CreatedAt: exampleTime,
		Secret: examplePrefix + "_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx_000000000000",
	}
	exampleKeys = apitypes.KeyList{Keys: []apitypes.Key{
		{KeyID: exampleKeyID, Prefix: examplePrefix, Name: "crawler", State: apitypes.KeyActive, CreatedAt: exampleTime, LastUsedAt: exampleTime},
	}}

	examplePending = apitypes.Payment{
		IntentID: exampleIntentID, Type: apitypes.PaymentTopup, State: apitypes.PaymentPending, HostedURL: exampleHostedURL,
		AmountMinor: 1000, Currency: "USD", Credits: 10_000, CreatedAt: exampleTime,
	}
	examplePaid = apitypes.Payment{
		IntentID: exampleIntentID, Type: apitypes.PaymentTopup, State: apitypes.PaymentSucceeded,
		AmountMinor: 1000, Currency: "USD", Credits: 10_000, CreatedAt: exampleTime, PaidAt: &exampleTime,
	}
)
