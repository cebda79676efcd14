package gate

import (
	"context"
	"time"

	"forum.bot/forum/gate/mcp"
	"forum.bot/forum/internal/envelope"
)

const (
	// listenersPerSlot is how many streams a product keeps open for each call that it
	// may have in progress. Every connected client holds one, and it is mostly silent.
	listenersPerSlot = 4
	maxListenSilence = 24 * time.Hour
)

// listen turns an exchange into one that waits for whatever the upstream has to say.
// It costs nothing, so it ends with its caller, and leaves its slot to other calls.
func (x *exchange) listen() error {
	listeners := x.upstream.listeners
	if listeners.Take(x.sharer, 1) != nil {
		if x.upload.whole == nil {
			return mcp.ErrOnlyPost // Clients do without the stream.
		}
		return errTooManyListeners
	}
	x.slot.Release(x.sharer, 1)
	x.slot, x.timeout = listeners, maxListenSilence
	x.listening.Store(true)
	context.AfterFunc(x.request.Context(), x.stopListening)
	return nil
}

var errTooManyListeners = envelope.Limited(time.Minute, "This account, or the product, has as many streams of notifications open as it may.")

// stopListening ends the stream in good order, if the exchange is one that listens.
func (x *exchange) stopListening() {
	if x.listening.Load() {
		x.abort(context.Canceled)
	}
}

// EndListening ends the streams that only listen. A node that stops calls it first,
// since they would never finish. Their clients open others.
func (g *Gate) EndListening() { g.inFlight.each((*exchange).stopListening) }
