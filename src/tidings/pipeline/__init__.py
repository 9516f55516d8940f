"""The way of a notification: accept, start, walk and expand, claim and decide, dispatch, record."""
