package main

func Example() {
	main()
	// Output: POST Cards.CreateText: one span, 2 attempts. Cards: 1.
}
