package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"iter"
	"sync"
)

// statements runs SQL on the writer's connection or the readers' pool, preparing each text once.
type statements struct {
	on interface {
		PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
	}
	prepared sync.Map // of *sql.Stmt, by text
}

func (s *statements) prepare(ctx context.Context, query string) (*sql.Stmt, error) {
	if known, ok := s.prepared.Load(query); ok {
		return known.(*sql.Stmt), nil
	}
	stmt, err := s.on.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	if known, raced := s.prepared.LoadOrStore(query, stmt); raced {
		return known.(*sql.Stmt), stmt.Close() //nolint:sqlclosecheck // only the loser of the race is closed
	}
	return stmt, nil
}

// close must come before a sql.Conn's own Close, which leaves its statements, and so the file, open.
func (s *statements) close() (err error) {
	for _, stmt := range s.prepared.Range {
		err = errors.Join(err, stmt.(*sql.Stmt).Close())
	}
	return err
}

// change runs a statement and counts the rows it changed.
func (s *statements) change(ctx context.Context, query string, args ...any) (int64, error) {
	stmt, err := s.prepare(ctx, query) //nolint:sqlclosecheck // kept until the connection closes
	if err != nil {
		return 0, err
	}
	result, err := stmt.ExecContext(ctx, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (s *statements) exec(ctx context.Context, query string, args ...any) error {
	_, err := s.change(ctx, query, args...)
	return err
}

// each passes on every row of a query. columns says where in a T each column goes.
func each[T any](ctx context.Context, s *statements, columns func(*T) []any, handle func(*T) error, query string, args ...any) error {
	stmt, err := s.prepare(ctx, query) //nolint:sqlclosecheck // kept until the connection closes
	if err != nil {
		return err
	}
	rows, err := stmt.QueryContext(ctx, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		row := new(T)
		if err := rows.Scan(columns(row)...); err != nil {
			return err
		}
		if err := handle(row); err != nil {
			return err
		}
	}
	return rows.Err()
}

// all reads every row of a query.
func all[T any](ctx context.Context, s *statements, columns func(*T) []any, query string, args ...any) (found []T, err error) {
	err = each(ctx, s, columns, func(row *T) error { found = append(found, *row); return nil }, query, args...)
	if err != nil {
		return nil, err
	}
	return found, nil
}

// first is like all for a query with at most one row.
func first[T any](ctx context.Context, s *statements, columns func(*T) []any, query string, args ...any) (row T, found bool, err error) {
	rows, err := all(ctx, s, columns, query, args...)
	if len(rows) == 0 {
		return row, false, err
	}
	return rows[0], true, err
}

// scalar is the columns of a query that has only one.
func scalar[T any](value *T) []any { return []any{value} }

// paged yields the rows of one page after another, holding no connection in between. read gets the
// last row of the page before, or the zero T.
func paged[T any](read func(last T) ([]T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var last T
		for {
			page, err := read(last)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, last = range page {
				if !yield(last, nil) {
					return
				}
			}
			if len(page) < pageSize {
				return
			}
		}
	}
}

// mapped yields a part of each row.
func mapped[T, Part any](rows iter.Seq2[T, error], part func(T) Part) iter.Seq2[Part, error] {
	return func(yield func(Part, error) bool) {
		for row, err := range rows {
			if !yield(part(row), err) {
				return
			}
		}
	}
}
