"""Turn request bodies into a `Dataset`, whichever way the data were sent.

`bodies` unpacks a request, `formats` decodes the files in it, and `tables` finds the samples and
the columns' roles. Start at `bodies.request.read_request`. Reading takes as long as the body is
large, so keep large bodies off the event loop.
"""
