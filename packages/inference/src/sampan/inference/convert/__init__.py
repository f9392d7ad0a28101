"""Converts between Sampan's ops and Paddle's two op sets, ProgramDesc's and PIR's.

`schema` declares one of Paddle's ops once for both formats, and `ops` holds each one's import and
export. The readers in `program_desc` and `pir` walk a file and call the imports. The other way,
`graph_exporter` applies the exports to a graph, and the writers lay out the `nodes` that result.

Those handle a forward pass. The training readers and `program_exporter` keep the backward pass and
the optimizer too.
"""
