package sandbox

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stripe/stripe-go/v76"
)

// eventLifetime is how long an event is listed.
const eventLifetime = 30 * 24 * time.Hour

type event struct {
	object
	APIVersion string `json:"api_version"`
	Type       string `json:"type"`
	Created    int64  `json:"created"`
	Data       struct {
		Object jsontext.Value `json:"object"`
	} `json:"data"`
}

// about returns an event of each type, with the subject as it is now.
func about[T any](subject T, types ...string) []event {
	events := make([]event, len(types))
	for i, eventType := range types {
		events[i] = event{object: object{ID: "evt_" + rand.Text(), Object: "event"}, APIVersion: stripe.APIVersion, Type: eventType}
		events[i].Data.Object = encode(subject)
	}
	return events
}

// stamp dates the events, in place.
func (s *Sandbox) stamp(events []event) []event {
	for i := range events {
		events[i].Created = s.config.Now().Unix()
	}
	return events
}

func (s *Sandbox) listEvents(r *http.Request) (reply, change) {
	limit, err := strconv.Atoi(r.Form.Get("limit"))
	if err != nil {
		limit = 10
	}
	since, _ := strconv.ParseInt(r.Form.Get("created[gte]"), 10, 64) // Zero leaves it open.
	oldest := s.config.Now().Add(-eventLifetime).Unix()
	types := array(r.Form, "types")
	if limit < 1 || limit > 100 || len(types) > 20 {
		return invalid("Ask for 1 to 100 events, of at most 20 types."), change{}
	}
	events := s.events
	if after := r.Form.Get("starting_after"); after != "" {
		i := slices.IndexFunc(events, func(e event) bool { return e.ID == after && e.Created >= oldest })
		if i < 0 {
			return invalid("No such event."), change{}
		}
		events = events[:i]
	}

	list := listObject[event]{Object: "list"}
	for _, e := range slices.Backward(events) {
		if e.Created < max(since, oldest) {
			break
		}
		if len(types) > 0 && !slices.Contains(types, e.Type) {
			continue
		}
		if list.HasMore = len(list.Data) == limit; list.HasMore {
			break
		}
		list.Data = append(list.Data, e)
	}
	return jsonReply(http.StatusOK, list), change{}
}
