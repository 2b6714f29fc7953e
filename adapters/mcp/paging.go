package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
)

// These end a listing whose cursors never do.
const (
	maxPages     = 1000
	maxListBytes = transport.DefaultMaxMessageBytes
)

// listPage is one page of any listing.
type listPage struct {
	Tools      []json.RawMessage `json:"tools"`
	Prompts    []json.RawMessage `json:"prompts"`
	Resources  []content         `json:"resources"`
	Templates  []content         `json:"resourceTemplates"`
	NextCursor string            `json:"nextCursor"`
	size       int64
}

func (c *connection) listOnce(ctx context.Context, method mcp.MCPMethod, cursor string) (page listPage, err error) {
	raw, err := c.request(ctx, method, params{Cursor: cursor}, nil)
	if answer, ok := errors.AsType[rpcError](err); ok && answer.code == mcp.METHOD_NOT_FOUND {
		return page, nil // a server need not have any
	} else if err != nil {
		return page, err
	}
	if err := json.Unmarshal(raw, &page); err != nil {
		return page, fmt.Errorf("the list is malformed: %w", err)
	}
	page.size = int64(len(raw))
	return page, nil
}

// listAll joins every page of tools, prompts or templates.
func (c *connection) listAll(ctx context.Context, method mcp.MCPMethod) (all listPage, err error) {
	var page listPage
	for range maxPages {
		if page, err = c.listOnce(ctx, method, page.NextCursor); err != nil {
			return listPage{}, err
		}
		if all.size += page.size; all.size > maxListBytes {
			return listPage{}, fmt.Errorf("the list is over the limit of %d MiB", maxListBytes>>20)
		}
		all.Tools = append(all.Tools, page.Tools...)
		all.Prompts = append(all.Prompts, page.Prompts...)
		all.Templates = append(all.Templates, page.Templates...)
		if page.NextCursor == "" {
			return all, nil
		}
	}
	return listPage{}, fmt.Errorf("the list has more than %d pages", maxPages)
}
