// Package e2e tests the built binary against real stores and MCP servers, and fake platforms and models.
package e2e
