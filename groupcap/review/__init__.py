"""What people see and say: the page, the sheet, and their decisions."""
