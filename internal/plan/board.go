package plan

// boardAlgorithms are the rows for ranks that share memory. Choose consults them first.
var boardAlgorithms = []Algorithm{}
