"""Result files and their exports."""
