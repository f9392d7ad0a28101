// Ranks search results: names before pages, and today's API before that of Paddle 1.8.
var Scorer = {
  score: ([page, , , , score]) => score - (page.includes("paddle.fluid") ? 4 : 0),
  objNameMatch: 11,
  objPartialMatch: 6,
  objPrio: { 0: 15, 1: 5, 2: -5 },
  objPrioDefault: 0,
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,
};
