"""What the FIR, delay and recurrent networks share."""
