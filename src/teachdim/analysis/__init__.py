"""What is built on the solvers: class search, the tables of the papers, the HTML report and plots."""
