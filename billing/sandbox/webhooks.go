package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/stripe/stripe-go/v76/webhook"
)

const (
	deliveryTimeout = 10 * time.Second
	// maxHeld bounds the webhooks that are held. Those beyond it are dropped.
	maxHeld = 10_000
)

// Delivery says what becomes of webhooks. Their events are listed in any case.
type Delivery string

// The ways of delivery.
const (
	// Deliver sends each webhook once, and does not retry one that fails.
	Deliver Delivery = "deliver"
	// Drop sends none.
	Drop Delivery = "drop"
	// Hold keeps them for [Sandbox.TakeHeld].
	Hold Delivery = "hold"
	// Repeat sends each three times.
	Repeat Delivery = "repeat"
)

// SetDelivery decides the fate of the webhooks from now on.
func (s *Sandbox) SetDelivery(delivery Delivery) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.delivery = delivery
}

// TakeHeld hands over the bodies of the held webhooks, oldest first, for the
// caller to [Sandbox.Send] in any order and as often as it likes.
func (s *Sandbox) TakeHeld() (bodies [][]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.held {
		bodies = append(bodies, encode(e))
	}
	s.held = nil
	return bodies
}

// Sign returns the signature header for a body. Its time is the real one,
// whatever Config.Now says, because that is what Stripe's SDK checks it against.
func (s *Sandbox) Sign(body []byte) string {
	return webhook.GenerateTestSignedPayload(&webhook.UnsignedPayload{Payload: body, Secret: s.config.WebhookSecret}).Header
}

// Send signs and delivers one webhook, and fails unless it is acknowledged.
func (s *Sandbox) Send(ctx context.Context, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.config.WebhookURL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json; charset=utf-8")
	request.Header.Set("Stripe-Signature", s.Sign(body))
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxRequestBytes) // Only so that the connection is kept.
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook was answered with status %d", response.StatusCode)
	}
	return nil
}

// announce treats new events as the way of delivery says.
func (s *Sandbox) announce(ctx context.Context, events []event) {
	s.mu.Lock()
	delivery := s.delivery
	if delivery == Hold && len(s.held) < maxHeld {
		s.held = append(s.held, events...)
	}
	s.mu.Unlock()

	for _, e := range events {
		switch body := encode(e); delivery {
		case Deliver:
			s.sendAll(ctx, body)
		case Repeat:
			s.sendAll(ctx, body, body, body)
		}
	}
}

// sendAll goes on if the payer hangs up, as Stripe would.
func (s *Sandbox) sendAll(ctx context.Context, bodies ...[]byte) {
	if s.config.WebhookURL == "" {
		return
	}
	for _, body := range bodies {
		if err := s.Send(context.WithoutCancel(ctx), body); err != nil {
			s.config.Log.WarnContext(ctx, "the sandbox could not deliver a webhook", "error", err)
		}
	}
}
