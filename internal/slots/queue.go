package slots

import (
	"container/list"
	"context"
	"sync"
	"time"
)

// Queue is a number of places for short work. When all are taken, each caller
// waits in a line of its own, and the places that come free go to the lines in
// turn. So a caller waits for one request of each other caller at most, however
// long their lines are. It is safe for concurrent use.
type Queue struct {
	room     *Pool
	patience time.Duration

	mu    sync.Mutex
	free  int
	lines map[string]*line
	// turns holds each *line, with the next to be served in front.
	turns list.List
}

// line is one caller's waiting requests. It exists only while there are some.
type line struct {
	name string
	turn *list.Element
	// waiting holds a channel for each, which is closed to give it a place.
	waiting list.List
}

// NewQueue returns a queue of so many places. Each request holds a slot of room
// while it waits or has a place, and waits for patience at most.
func NewQueue(places int, room *Pool, patience time.Duration) *Queue {
	return &Queue{room: room, patience: patience, free: places, lines: map[string]*line{}}
}

// Take gives a caller a place, which it must [Queue.Release]. Its error is the
// room's, or [ErrFull] if ctx or the queue's patience ends first.
func (q *Queue) Take(ctx context.Context, caller Caller) error {
	if err := q.room.Take(caller, 1); err != nil {
		return err
	}
	q.mu.Lock()
	if q.free > 0 {
		q.free--
		q.mu.Unlock()
		return nil
	}
	l, given := q.lineOf(caller.Name), make(chan struct{})
	request := l.waiting.PushBack(given)
	q.mu.Unlock()

	timeout := time.NewTimer(q.patience)
	defer timeout.Stop()
	select {
	case <-given:
		return nil
	case <-timeout.C:
	case <-ctx.Done():
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	select {
	case <-given: // The place came at the last moment.
		return nil
	default:
		q.leave(l, request)
		q.room.Release(caller, 1)
		return ErrFull
	}
}

// Release gives back the caller's place.
func (q *Queue) Release(caller Caller) {
	q.room.Release(caller, 1)
	q.mu.Lock()
	defer q.mu.Unlock()
	turn := q.turns.Front()
	if turn == nil {
		q.free++
		return
	}
	q.turns.MoveToBack(turn)
	l, _ := turn.Value.(*line)
	close(q.leave(l, l.waiting.Front()))
}

func (q *Queue) lineOf(name string) *line {
	l := q.lines[name]
	if l == nil {
		l = &line{name: name}
		l.turn, q.lines[name] = q.turns.PushBack(l), l
	}
	return l
}

// leave takes a request out of its line, and returns its channel.
func (q *Queue) leave(l *line, request *list.Element) chan struct{} {
	given, _ := l.waiting.Remove(request).(chan struct{})
	if l.waiting.Len() == 0 {
		q.turns.Remove(l.turn)
		delete(q.lines, l.name)
	}
	return given
}
