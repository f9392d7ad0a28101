"""Maps Paddle's two sets of ops, ProgramDesc's and PIR's, to Sampan's and back.

`signatures` describes an op of Paddle's once for both formats, and `meanings` says what each
computes. `reading_desc` and `reading_pir` walk a file and call those. The other way, `spellings`
says how each of Sampan's ops is written in Paddle's, `exporter` applies that to a graph, and
`writing_desc` and `writing_pir` lay out the result.

Those readers take the forward pass. `whole_desc` and `whole_pir` keep the training too, and
`program_exporter` writes it.
"""
