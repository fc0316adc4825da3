package pmi

import (
	"context"
	"errors"
	"fmt"
)

// PutNodeAttr stores value under key for the ranks of the caller's host, at
// once and without a barrier. It needs [Connect2], and has the limits of
// [Client.Put].
func (c *Client) PutNodeAttr(ctx context.Context, key, value string) error {
	if err := errors.Join(c.checkNodeAttr(key), checkWord("value", value, MaxValue)); err != nil {
		return err
	}
	_, err := c.call2(ctx, newMessage("info-putnodeattr", "key", key, "value", value))
	return annotate("put node attribute "+key, err)
}

// NodeAttr waits until a rank of the caller's host has stored key with
// [Client.PutNodeAttr], and returns the value.
func (c *Client) NodeAttr(ctx context.Context, key string) (string, error) {
	if err := c.checkNodeAttr(key); err != nil {
		return "", err
	}
	reply, err := c.call2(ctx, newMessage("info-getnodeattr", "key", key, "wait", "TRUE"))
	return reply.text("value"), annotate("get node attribute "+key, err)
}

func (c *Client) checkNodeAttr(key string) error {
	if !c.framed {
		return fmt.Errorf("pmi: node attributes need PMI-2: %w", errors.ErrUnsupported)
	}
	return checkWord("key", key, MaxKey)
}
