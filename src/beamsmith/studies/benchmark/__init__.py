"""The benchmark: any learner or predictor against ours and the fair rivals, and labelled data sets of its sites."""
