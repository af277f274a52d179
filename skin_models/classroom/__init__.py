"""Teaching with cases: the library, case sets, the quiz and the class round."""
